#include "server/transport/side_socket.h"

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
#include "server/transport/link.h"

namespace arrayd::transport {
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

tenant::Quota& RingQuotaOf(const Registry::Entry& entry) {
  return entry.session->tenant().memory().overhead().rings;
}

absl::Status AttachMessageRings(const Registry::Entry& entry, const local::Packet& request) {
  using local::MessageRings;
  if (entry.link == nullptr) {
    return model::Error(model::ErrorKind::kValue, "only a Session call can have message rings");
  }
  if (request.number != MessageRings::kBytes) {
    return model::Error(
        model::ErrorKind::kValue,
        fmt::format("message rings have {} bytes, not {}", MessageRings::kBytes, request.number));
  }
  struct Charged {
    explicit Charged(tenant::Quota& quota) : bytes(quota) {}

    tenant::Holding bytes;
    std::shared_ptr<MessageRings> rings;
  };
  const auto charged = std::make_shared<Charged>(RingQuotaOf(entry));
  ARRAYD_RETURN_IF_ERROR(charged->bytes.Reach(MessageRings::kBytes));
  ARRAYD_ASSIGN_OR_RETURN(charged->rings,
                          MessageRings::Map(request.descriptor, MessageRings::End::kDaemon));
  return entry.link->Attach({charged, charged->rings.get()});
}

}  // namespace

absl::StatusOr<std::unique_ptr<SideSocket>> SideSocket::Open(const std::string& socket_path,
                                                             Registry& registry,
                                                             auth::Authenticator& authenticator,
                                                             const SocketAccess& access) {
  std::string path = local::SidePath(socket_path);
  ARRAYD_ASSIGN_OR_RETURN(local::Endpoint endpoint, local::Endpoint::For(path));
  model::Descriptor stop(eventfd(0, EFD_CLOEXEC));
  if (!stop.valid()) return absl::ErrnoToStatus(errno, "cannot make an eventfd");
  RemoveIfStale(path);
  if (const int error = endpoint.Bind()) return absl::ErrnoToStatus(error, "cannot bind");
  if (absl::Status applied = access.Apply(path); !applied.ok()) {
    unlink(path.c_str());
    return applied;
  }
  if (listen(endpoint.socket.get(), kBacklog) != 0) {
    return absl::ErrnoToStatus(errno, "cannot listen");
  }
  return std::unique_ptr<SideSocket>(new SideSocket(std::move(path), std::move(endpoint.socket),
                                                    std::move(stop), registry, authenticator));
}

SideSocket::SideSocket(std::string path, model::Descriptor listener, model::Descriptor stop,
                       Registry& registry, auth::Authenticator& authenticator)
    : path_(std::move(path)),
      listener_(std::move(listener)),
      stop_(std::move(stop)),
      registry_(registry),
      authenticator_(authenticator),
      thread_([this] { Serve(); }) {}

SideSocket::~SideSocket() {
  unlink(path_.c_str());
  eventfd_write(stop_.get(), 1);
  thread_.join();
  for (Peer& peer : peers_) HangUp(std::move(peer.socket));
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
    const Clock::time_point now = Clock::now();
    for (size_t i = 0; i < peers_.size(); ++i) {
      const bool spoke = watched[i].revents != 0;
      if (spoke) Reply(peers_[i].socket.get());
      if (spoke || peers_[i].deadline < now) HangUp(std::move(peers_[i].socket));
    }
    std::erase_if(peers_, [](const Peer& peer) { return !peer.socket.valid(); });
    if (knocking) Accept();
  }
}

void SideSocket::Accept() {
  // An honest peer speaks at once, so the oldest is the one to lose.
  if (peers_.size() == kMaxPeers) {
    HangUp(std::move(peers_.front().socket));
    peers_.pop_front();
  }
  model::Descriptor socket(
      closer_.full() ? -1
                     : accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (socket.valid()) {
    peers_.push_back({std::move(socket), Clock::now() + kPatience});
  } else {
    std::this_thread::sleep_for(kPauseWithoutDescriptors);
  }
}

void SideSocket::Reply(int socket) {
  std::vector<model::Descriptor> received;
  absl::StatusOr<local::Packet> request = local::Receive(socket, &received);
  absl::StatusOr<local::Packet> answer = request.ok() ? Answer(socket, *request) : request.status();
  if (!answer.ok()) answer = local::Refusal(answer.status());
  local::Send(socket, *answer).IgnoreError();
  if (request.ok()) received.push_back(std::move(request->descriptor));
  for (model::Descriptor& descriptor : received) closer_.Close(std::move(descriptor));
}

// Packets that are left unread may hold descriptors too.
void SideSocket::HangUp(model::Descriptor socket) {
  shutdown(socket.get(), SHUT_RDWR);
  closer_.Close(std::move(socket));
}

absl::StatusOr<std::shared_ptr<const Registry::Entry>> SideSocket::Use(
    uid_t uid, const local::SessionClaim& claim) {
  ARRAYD_ASSIGN_OR_RETURN(const auto tenants, authenticator_.IdentifyLocal(uid, claim.token));
  absl::StatusOr<std::shared_ptr<const Registry::Entry>> entry;
  for (const tenant::Tenant* tenant : tenants) {
    entry = registry_.Use(claim.session_id, *tenant);
    if (entry.ok()) break;
  }
  return entry;
}

absl::StatusOr<local::Packet> SideSocket::Answer(int socket, const local::Packet& request) {
  ucred peer{};
  if (socklen_t size = sizeof(peer);
      getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return absl::ErrnoToStatus(errno, "cannot tell who is asking");
  }
  local::Packet answer;
  if (request.kind == local::Kind::kFetchTicket) {
    ARRAYD_ASSIGN_OR_RETURN(answer.text, authenticator_.tickets().Issue(peer));
    return answer;
  }
  if (request.kind != local::Kind::kAttachRing && request.kind != local::Kind::kFetchDescriptor &&
      request.kind != local::Kind::kAttachMessageRings) {
    return model::Error(model::ErrorKind::kUnsupported,
                        fmt::format("no request is of kind {}", static_cast<int>(request.kind)));
  }
  ARRAYD_ASSIGN_OR_RETURN(const auto entry,
                          Use(peer.uid, local::SessionClaim::FromText(request.text)));
  session::Transfers& transfers = entry->session->transfers();
  if (request.kind == local::Kind::kAttachRing) {
    ARRAYD_ASSIGN_OR_RETURN(const auto ring, local::Ring::Map(request.descriptor, request.number));
    ARRAYD_RETURN_IF_ERROR(transfers.AttachRing(ring, ring->bytes(), RingQuotaOf(*entry)));
  } else if (request.kind == local::Kind::kAttachMessageRings) {
    ARRAYD_RETURN_IF_ERROR(AttachMessageRings(*entry, request));
  } else {
    ARRAYD_ASSIGN_OR_RETURN(answer.descriptor, transfers.TakeDescriptor(request.number));
  }
  return answer;
}

}  // namespace arrayd::transport
