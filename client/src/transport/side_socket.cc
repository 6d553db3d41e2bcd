#include "client/src/transport/side_socket.h"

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

absl::Status Absent(std::string_view reason) {
  return model::Error(model::ErrorKind::kConnection, absl::StatusCode::kNotFound, reason);
}

}  // namespace

std::string AbsoluteIfItFits(const std::string& socket_path) {
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(socket_path, error).string();
  const bool fits = local::SidePath(absolute).size() < sizeof(sockaddr_un::sun_path);
  return !error && fits ? absolute : socket_path;
}

SideSocket::SideSocket(const std::string& socket_path, std::string session_id,
                       std::chrono::milliseconds patience, std::function<void()> check_interrupt,
                       std::string token)
    : socket_path_(AbsoluteIfItFits(socket_path)),
      claim_(local::SessionClaim{std::move(session_id), std::move(token)}.ToText()),
      patience_(patience),
      check_interrupt_(std::move(check_interrupt)) {}

absl::StatusOr<std::shared_ptr<const local::Ring>> SideSocket::AttachRing(int64_t bytes) const {
  local::Packet request{local::Kind::kAttachRing, static_cast<uint64_t>(bytes), claim_};
  ARRAYD_ASSIGN_OR_RETURN(request.descriptor, local::Ring::Create(bytes));
  ARRAYD_RETURN_IF_ERROR(Ask(request).status());
  return local::Ring::Map(request.descriptor, bytes);
}

absl::StatusOr<std::shared_ptr<local::MessageRings>> SideSocket::AttachMessageRings() const {
  using local::MessageRings;
  local::Packet request{local::Kind::kAttachMessageRings, MessageRings::kBytes, claim_};
  ARRAYD_ASSIGN_OR_RETURN(request.descriptor, local::Ring::Create(MessageRings::kBytes));
  ARRAYD_RETURN_IF_ERROR(Ask(request).status());
  return MessageRings::Map(request.descriptor, MessageRings::End::kClient);
}

absl::StatusOr<model::Descriptor> SideSocket::FetchDescriptor(uint64_t transfer) const {
  absl::StatusOr<local::Packet> answer = Ask({local::Kind::kFetchDescriptor, transfer, claim_});
  if (answer.ok() && answer->descriptor.valid()) return std::move(answer->descriptor);
  return model::InContext(local::SidePath(socket_path_),
                          answer.ok() ? Failure("no descriptor came") : answer.status());
}

absl::StatusOr<std::optional<std::string>> SideSocket::FetchTicket() const {
  absl::StatusOr<local::Packet> answer = Ask({local::Kind::kFetchTicket});
  if (answer.ok()) return std::optional(std::move(answer->text));
  if (absl::IsNotFound(answer.status())) return std::optional<std::string>();
  return answer.status();
}

absl::Status SideSocket::GoOn(Deadline deadline) const {
  if (check_interrupt_) check_interrupt_();
  if (Clock::now() < deadline) return absl::OkStatus();
  return model::Error(model::ErrorKind::kConnection, absl::StatusCode::kDeadlineExceeded,
                      fmt::format("no answer in {} ms", patience_.count()));
}

absl::StatusOr<model::Descriptor> SideSocket::Connect(Deadline deadline) const {
  ARRAYD_RETURN_IF_ERROR(CheckOwner());
  absl::StatusOr<local::Endpoint> endpoint = local::Endpoint::For(local::SidePath(socket_path_));
  if (absl::IsInvalidArgument(endpoint.status())) return Absent("its path is too long");
  ARRAYD_RETURN_IF_ERROR(endpoint.status());
  while (const int error = endpoint->Connect()) {
    if (error != EAGAIN) return Absent(std::generic_category().message(error));
    ARRAYD_RETURN_IF_ERROR(GoOn(deadline));
    std::this_thread::sleep_for(kPauseWhenBusy);
  }
  return std::move(endpoint->socket);
}

absl::StatusOr<local::Packet> SideSocket::Ask(const local::Packet& request) const {
  const Deadline deadline = Clock::now() + patience_;
  ARRAYD_ASSIGN_OR_RETURN(const model::Descriptor socket, Connect(deadline));
  ARRAYD_RETURN_IF_ERROR(local::Send(socket.get(), request));
  pollfd readable{socket.get(), POLLIN, 0};
  while (poll(&readable, 1, kInterruptPeriodMs) <= 0) ARRAYD_RETURN_IF_ERROR(GoOn(deadline));
  ARRAYD_ASSIGN_OR_RETURN(local::Packet answer, local::Receive(socket.get()));
  ARRAYD_RETURN_IF_ERROR(local::StatusOf(answer));
  return answer;
}

// In a folder that all may write, another user could put a socket there to learn secrets.
absl::Status SideSocket::CheckOwner() const {
  struct stat main{};
  struct stat side{};
  if (stat(socket_path_.c_str(), &main) != 0 ||
      lstat(local::SidePath(socket_path_).c_str(), &side) != 0) {
    return Absent(std::generic_category().message(errno));
  }
  if (main.st_uid == side.st_uid) return absl::OkStatus();
  return Absent("it belongs to another user than the daemon's socket does");
}

}  // namespace arrayd::client
