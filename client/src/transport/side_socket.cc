#include "client/src/transport/side_socket.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <thread>
#include <utility>

#include "client/src/transport/errors.h"
#include "client/src/transport/route.h"
#include "proto/model/error.h"

namespace arrayd::client {
namespace {

namespace fs = std::filesystem;
using model::ErrorKind;

constexpr std::chrono::milliseconds kPauseWhenBusy{2};

absl::Status SystemFailure(int error) {
  return model::Error(error == EACCES ? ErrorKind::kPermission : ErrorKind::kConnection,
                      std::generic_category().message(error));
}

bool IsAbsent(const std::string& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type() == fs::file_type::not_found;
}

// The path that the daemon gave its socket, if here too that is the very file.
std::optional<std::string> BoundPath(const std::string& socket_path) {
  const auto socket = Route({.socket_path = socket_path}).Connect(Patience({}));
  sockaddr_un name{};
  socklen_t size = sizeof(name) - 1;
  if (!socket.ok() ||
      getpeername(socket->descriptor.get(), reinterpret_cast<sockaddr*>(&name), &size) != 0) {
    return std::nullopt;
  }
  struct stat bound{};
  struct stat own{};
  const bool same = stat(name.sun_path, &bound) == 0 && stat(socket_path.c_str(), &own) == 0 &&
                    bound.st_dev == own.st_dev && bound.st_ino == own.st_ino;
  return same ? std::optional<std::string>(name.sun_path) : std::nullopt;
}

// It still leads there after a change of directory, or of a link.
std::string RealPath(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real.string();
}

}  // namespace

std::string FindSideSocket(const std::string& socket_path) {
  std::string beside_socket = local::SidePath(RealPath(socket_path));
  if (!IsAbsent(beside_socket)) return beside_socket;
  // Each of the two may have been mounted, and linked to, by itself.
  std::error_code ignored;
  std::string beside_link = local::SidePath(fs::absolute(socket_path, ignored).string());
  if (!IsAbsent(beside_link)) return beside_link;
  // Only the daemon can tell where a hard link, or a mount of the one file, comes from.
  const std::optional<std::string> bound = BoundPath(socket_path);
  return bound ? local::SidePath(RealPath(*bound)) : beside_socket;
}

SideSocket::SideSocket(const std::string& socket_path, std::string session_id,
                       std::chrono::milliseconds patience, std::function<void()> check_interrupt,
                       std::optional<SecretFiles> secrets)
    : socket_path_(RealPath(socket_path)),
      path_(FindSideSocket(socket_path)),
      session_id_(std::move(session_id)),
      secrets_(std::move(secrets)),
      patience_(patience),
      check_interrupt_(std::move(check_interrupt)) {}

absl::StatusOr<std::shared_ptr<const local::Ring>> SideSocket::AttachRing(int64_t bytes) const {
  local::Packet request{local::Kind::kAttachRing, static_cast<uint64_t>(bytes)};
  ARRAYD_ASSIGN_OR_RETURN(request.descriptor, local::Ring::Create(bytes));
  ARRAYD_RETURN_IF_ERROR(AskAsSession(request).status());
  return local::Ring::Map(request.descriptor, bytes);
}

absl::StatusOr<std::shared_ptr<local::MessageRings>> SideSocket::AttachMessageRings() const {
  using local::MessageRings;
  local::Packet request{local::Kind::kAttachMessageRings, MessageRings::kBytes};
  ARRAYD_ASSIGN_OR_RETURN(request.descriptor, local::Ring::Create(MessageRings::kBytes));
  ARRAYD_RETURN_IF_ERROR(AskAsSession(request).status());
  return MessageRings::Map(request.descriptor, MessageRings::End::kClient);
}

absl::StatusOr<model::Descriptor> SideSocket::FetchDescriptor(uint64_t transfer) const {
  local::Packet request{local::Kind::kFetchDescriptor, transfer};
  absl::StatusOr<local::Packet> answer = AskAsSession(request);
  if (!answer.ok()) return model::InContext(path_, answer.status());
  if (answer->descriptor.valid()) return std::move(answer->descriptor);
  return model::Error(ErrorKind::kConnection, path_ + ": no descriptor came");
}

absl::StatusOr<std::optional<std::string>> SideSocket::FetchTicket() const {
  if (IsAbsent(path_)) return std::optional<std::string>();
  absl::StatusOr<local::Packet> answer = Ask({local::Kind::kFetchTicket});
  if (answer.ok()) return std::optional(std::move(answer->text));
  if (absl::IsDeadlineExceeded(answer.status())) return answer.status();
  return WithAdvice(
      model::InContext(fmt::format("its side socket {} cannot prove who this user is", path_),
                       answer.status()),
      "It needs the owner and the permissions of the main socket, which restarting the daemon "
      "gives it. Or connect with a token.");
}

absl::StatusOr<model::Descriptor> SideSocket::Connect(const Patience& patience) const {
  ARRAYD_RETURN_IF_ERROR(CheckOwner());
  // A link may lead to a path that is too long for a socket's address.
  const bool fits = path_.size() < sizeof(sockaddr_un::sun_path);
  const model::Descriptor file(fits ? -1 : open(path_.c_str(), O_PATH | O_CLOEXEC));
  ARRAYD_ASSIGN_OR_RETURN(
      local::Endpoint endpoint,
      local::Endpoint::For(fits ? path_ : fmt::format("/proc/self/fd/{}", file.get())));
  while (const int error = endpoint.Connect()) {
    if (error != EAGAIN) return SystemFailure(error);
    ARRAYD_RETURN_IF_ERROR(patience.GoOn());
    std::this_thread::sleep_for(kPauseWhenBusy);
  }
  return std::move(endpoint.socket);
}

absl::StatusOr<local::Packet> SideSocket::Ask(const local::Packet& request) const {
  const Patience patience(patience_, check_interrupt_);
  ARRAYD_ASSIGN_OR_RETURN(const model::Descriptor socket, Connect(patience));
  ARRAYD_RETURN_IF_ERROR(local::Send(socket.get(), request));
  ARRAYD_RETURN_IF_ERROR(patience.Await(socket.get(), POLLIN));
  ARRAYD_ASSIGN_OR_RETURN(local::Packet answer, local::Receive(socket.get()));
  ARRAYD_RETURN_IF_ERROR(local::StatusOf(answer));
  return answer;
}

absl::StatusOr<local::Packet> SideSocket::AskAsSession(local::Packet& request) const {
  const auto ask = [&] {
    request.text = local::SessionClaim{session_id_, secrets_ ? secrets_->token() : ""}.ToText();
    return Ask(request);
  };
  absl::StatusOr<local::Packet> answer = ask();
  if (answer.ok() || !secrets_ || model::KindOf(answer.status()) != ErrorKind::kPermission) {
    return answer;
  }
  // The token may have been rotated so lately that the session has yet to notice.
  secrets_->ReadAgain().IgnoreError();
  return ask();
}

// In a folder that all may write, another user could put a socket there to learn secrets.
absl::Status SideSocket::CheckOwner() const {
  struct stat main{};
  struct stat side{};
  if (stat(socket_path_.c_str(), &main) != 0 || lstat(path_.c_str(), &side) != 0) {
    return SystemFailure(errno);
  }
  if (main.st_uid == side.st_uid) return absl::OkStatus();
  return model::Error(ErrorKind::kPermission,
                      "it belongs to another user than the daemon's socket does");
}

}  // namespace arrayd::client
