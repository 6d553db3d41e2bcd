#include "client/src/side_socket.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <thread>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::client {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kInterruptPeriodMs = 50;
constexpr std::chrono::milliseconds kPauseWhenBusy{2};

absl::Status Failure(std::string_view reason) {
  return model::Error(model::ErrorKind::kConnection, reason);
}

// So that the path still leads there after a change of directory.
std::string AbsoluteIfItFits(const std::string& path) {
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path, error).string();
  const bool fits = local::SidePath(absolute).size() < sizeof(sockaddr_un::sun_path);
  return !error && fits ? absolute : path;
}

}  // namespace

SideSocket::SideSocket(const std::string& socket_path, std::string session_id,
                       std::chrono::milliseconds patience, std::function<void()> check_interrupt)
    : socket_path_(AbsoluteIfItFits(socket_path)),
      session_id_(std::move(session_id)),
      patience_(patience),
      check_interrupt_(std::move(check_interrupt)) {}

absl::StatusOr<std::shared_ptr<const local::Ring>> SideSocket::AttachRing(int64_t bytes) const {
  local::Packet request{local::Kind::kAttachRing, static_cast<uint64_t>(bytes), session_id_};
  ARRAYD_ASSIGN_OR_RETURN(request.descriptor, local::Ring::Create(bytes));
  ARRAYD_RETURN_IF_ERROR(Ask(request).status());
  return local::Ring::Map(request.descriptor, bytes);
}

absl::StatusOr<model::Descriptor> SideSocket::FetchDescriptor(uint64_t transfer) const {
  absl::StatusOr<local::Packet> answer =
      Ask({local::Kind::kFetchDescriptor, transfer, session_id_});
  if (answer.ok() && answer->descriptor.valid()) return std::move(answer->descriptor);
  return model::InContext(local::SidePath(socket_path_),
                          answer.ok() ? Failure("no descriptor came") : answer.status());
}

absl::StatusOr<local::Packet> SideSocket::Ask(const local::Packet& request) const {
  const Clock::time_point deadline = Clock::now() + patience_;
  const auto go_on = [&] {
    if (check_interrupt_) check_interrupt_();
    if (Clock::now() < deadline) return absl::OkStatus();
    return Failure(fmt::format("no answer in {} ms", patience_.count()));
  };

  ARRAYD_RETURN_IF_ERROR(CheckOwner());
  ARRAYD_ASSIGN_OR_RETURN(const auto endpoint, local::Endpoint::For(local::SidePath(socket_path_)));
  while (const int error = endpoint.Connect()) {
    if (error != EAGAIN) return Failure(std::generic_category().message(error));
    ARRAYD_RETURN_IF_ERROR(go_on());
    std::this_thread::sleep_for(kPauseWhenBusy);
  }
  ARRAYD_RETURN_IF_ERROR(local::Send(endpoint.socket.get(), request));
  pollfd readable{endpoint.socket.get(), POLLIN, 0};
  while (poll(&readable, 1, kInterruptPeriodMs) <= 0) ARRAYD_RETURN_IF_ERROR(go_on());
  ARRAYD_ASSIGN_OR_RETURN(local::Packet answer, local::Receive(endpoint.socket.get()));
  ARRAYD_RETURN_IF_ERROR(local::StatusOf(answer));
  return answer;
}

// In a folder that all may write, another user could put a socket there to learn session ids.
absl::Status SideSocket::CheckOwner() const {
  struct stat main{};
  struct stat side{};
  if (stat(socket_path_.c_str(), &main) != 0 ||
      lstat(local::SidePath(socket_path_).c_str(), &side) != 0) {
    return Failure(std::generic_category().message(errno));
  }
  if (main.st_uid == side.st_uid) return absl::OkStatus();
  return Failure("it belongs to another user than the daemon's socket does");
}

}  // namespace arrayd::client
