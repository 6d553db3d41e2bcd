#include "server/rpc/side_socket.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cerrno>
#include <filesystem>
#include <utility>
#include <vector>

#include "proto/local/ring.h"
#include "proto/model/error.h"

namespace arrayd::rpc {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxPeers = 64;
constexpr int kBacklog = 128;
// For a peer to send its request.
constexpr std::chrono::seconds kPatience{5};
constexpr std::chrono::milliseconds kSweepInterval{250};
constexpr std::chrono::milliseconds kPauseWithoutDescriptors{20};

// Removes what a killed daemon left, and nothing else.
void RemoveIfStale(const std::string& path) {
  std::error_code ignored;
  const absl::StatusOr<local::Endpoint> probe = local::Endpoint::For(path);
  if (probe.ok() && std::filesystem::is_socket(path, ignored) && probe->Connect() == ECONNREFUSED) {
    std::filesystem::remove(path, ignored);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<SideSocket>> SideSocket::Open(const std::string& socket_path,
                                                             Registry& registry) {
  std::string path = local::SidePath(socket_path);
  ARRAYD_ASSIGN_OR_RETURN(local::Endpoint endpoint, local::Endpoint::For(path));
  model::Descriptor stop(eventfd(0, EFD_CLOEXEC));
  if (!stop.valid()) return absl::ErrnoToStatus(errno, "cannot make an eventfd");
  RemoveIfStale(path);
  // Like the main socket, it takes its permissions from the umask and the folder.
  if (const int error = endpoint.Bind()) return absl::ErrnoToStatus(error, "cannot bind");
  if (listen(endpoint.socket.get(), kBacklog) != 0) {
    return absl::ErrnoToStatus(errno, "cannot listen");
  }
  return std::unique_ptr<SideSocket>(
      new SideSocket(std::move(path), std::move(endpoint.socket), std::move(stop), registry));
}

SideSocket::SideSocket(std::string path, model::Descriptor listener, model::Descriptor stop,
                       Registry& registry)
    : path_(std::move(path)),
      listener_(std::move(listener)),
      stop_(std::move(stop)),
      registry_(registry),
      thread_([this] { Serve(); }) {}

SideSocket::~SideSocket() {
  unlink(path_.c_str());
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

void SideSocket::Serve() {
  std::vector<pollfd> watched;
  while (true) {
    watched.clear();
    for (const Peer& peer : peers_) watched.push_back({peer.socket.get(), POLLIN, 0});
    watched.push_back({listener_.get(), POLLIN, 0});
    watched.push_back({stop_.get(), POLLIN, 0});
    poll(watched.data(), watched.size(),
         peers_.empty() ? -1 : static_cast<int>(kSweepInterval.count()));
    if (watched.back().revents != 0) return;

    const bool knocking = watched[peers_.size()].revents != 0;
    for (size_t i = 0; i < peers_.size(); ++i) {
      if (watched[i].revents == 0) continue;
      const model::Descriptor socket = std::move(peers_[i].socket);
      absl::StatusOr<local::Packet> answer = Answer(socket.get());
      if (!answer.ok()) answer = local::Refusal(answer.status());
      local::Send(socket.get(), *answer).IgnoreError();
    }
    std::erase_if(peers_, [now = Clock::now()](const Peer& peer) {
      return !peer.socket.valid() || peer.deadline < now;
    });
    if (knocking) Accept();
  }
}

void SideSocket::Accept() {
  // An honest peer speaks at once, so the oldest is the one to lose.
  if (peers_.size() == kMaxPeers) peers_.pop_front();
  model::Descriptor socket(
      accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (socket.valid()) {
    peers_.push_back({std::move(socket), Clock::now() + kPatience});
  } else {
    std::this_thread::sleep_for(kPauseWithoutDescriptors);
  }
}

absl::StatusOr<local::Packet> SideSocket::Answer(int socket) {
  ARRAYD_ASSIGN_OR_RETURN(const local::Packet request, local::Receive(socket));
  if (request.kind != local::Kind::kAttachRing && request.kind != local::Kind::kFetchDescriptor) {
    return model::Error(model::ErrorKind::kUnsupported,
                        fmt::format("no request is of kind {}", static_cast<int>(request.kind)));
  }
  ARRAYD_ASSIGN_OR_RETURN(const auto entry, registry_.Use(request.text, [] { return false; }));
  session::Transfers& transfers = entry->session->transfers();
  local::Packet answer;
  if (request.kind == local::Kind::kAttachRing) {
    ARRAYD_ASSIGN_OR_RETURN(auto ring, local::Ring::Map(request.descriptor, request.number));
    ARRAYD_RETURN_IF_ERROR(transfers.AttachRing(std::move(ring)));
  } else {
    ARRAYD_ASSIGN_OR_RETURN(answer.descriptor, transfers.TakeDescriptor(request.number));
  }
  return answer;
}

}  // namespace arrayd::rpc
