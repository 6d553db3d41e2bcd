#include "client/src/transport/socket_io.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>

#include "absl/container/inlined_vector.h"
#include "proto/model/error.h"

namespace arrayd::client {
namespace {

absl::StatusOr<size_t> Outcome(ssize_t result) {
  if (result >= 0) return static_cast<size_t>(result);
  if (errno == EAGAIN || errno == EINTR) return size_t{0};
  return model::Error(model::ErrorKind::kConnection,
                      "the connection broke: " + std::generic_category().message(errno));
}

}  // namespace

absl::StatusOr<size_t> ReadSocket(int socket, std::span<char> into) {
  const ssize_t size = recv(socket, into.data(), into.size(), 0);
  if (size != 0 || into.empty()) return Outcome(size);
  return model::Error(model::ErrorKind::kConnection, "it closed the connection");
}

absl::StatusOr<size_t> WriteSocket(int socket, std::span<const std::string_view> parts) {
  absl::InlinedVector<iovec, 16> pieces;
  for (const std::string_view part : parts.first(std::min<size_t>(parts.size(), IOV_MAX))) {
    pieces.push_back({const_cast<char*>(part.data()), part.size()});
  }
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return Outcome(sendmsg(socket, &message, MSG_NOSIGNAL));
}

}  // namespace arrayd::client
