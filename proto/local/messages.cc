#include "proto/local/messages.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "proto/model/error.h"

namespace arrayd::local {
namespace {

using model::ErrorKind;

constexpr std::array<char, 4> kMagic = {'a', 'r', 'r', 'd'};
constexpr size_t kMaxTextBytes = 496;

// Every version begins with the first two fields.
struct Header {
  std::array<char, 4> magic;
  uint16_t version;
  Kind kind;
  uint64_t number;
};
static_assert(sizeof(Header) == 16);

// All that Linux lets a packet carry: it would close the rest on the receiver's thread.
constexpr size_t kMaxDescriptors = 253;

template <size_t kDescriptors>
struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(kDescriptors * sizeof(int))> bytes{};
};

absl::Status SystemFailure(std::string_view what) {
  const std::string reason = std::generic_category().message(errno);
  return model::Error(ErrorKind::kConnection, fmt::format("cannot {}: {}", what, reason));
}

std::vector<model::Descriptor> TakeDescriptors(msghdr& message) {
  std::vector<model::Descriptor> descriptors;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr;
       part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(part) + at, sizeof(int));
      descriptors.emplace_back(number);
    }
  }
  return descriptors;
}

}  // namespace

SessionClaim SessionClaim::FromText(const std::string& text) {
  const size_t space = text.find(' ');
  return {text.substr(0, space), space == std::string::npos ? "" : text.substr(space + 1)};
}

std::string SessionClaim::ToText() const {
  return token.empty() ? session_id : session_id + ' ' + token;
}

Packet Refusal(const absl::Status& failure) {
  return {.number = static_cast<uint64_t>(model::KindOf(failure)),
          .text = std::string(failure.message())};
}

absl::Status StatusOf(const Packet& answer) {
  if (answer.kind != Kind::kAnswer) {
    return model::Error(ErrorKind::kConnection, "a request came in place of an answer");
  }
  if (answer.number == 0) return absl::OkStatus();
  const bool known = answer.number <= static_cast<uint64_t>(model::kLastErrorKind);
  return model::Error(known ? static_cast<ErrorKind>(answer.number) : ErrorKind::kInternal,
                      answer.text);
}

std::string SidePath(std::string_view socket_path) { return fmt::format("{}.fd", socket_path); }

absl::StatusOr<Endpoint> Endpoint::For(const std::string& path) {
  Endpoint endpoint;
  if (path.size() >= sizeof(endpoint.address.sun_path)) {
    return model::Error(ErrorKind::kValue, "the path is too long for a socket");
  }
  endpoint.address.sun_family = AF_UNIX;
  path.copy(endpoint.address.sun_path, path.size());
  endpoint.socket =
      model::Descriptor(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!endpoint.socket.valid()) return SystemFailure("make a socket");
  return endpoint;
}

int Endpoint::Bind() const {
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  return bind(socket.get(), generic, sizeof(address)) == 0 ? 0 : errno;
}

int Endpoint::Connect() const {
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  return connect(socket.get(), generic, sizeof(address)) == 0 ? 0 : errno;
}

absl::Status Send(int socket, const Packet& packet) {
  Header header{kMagic, packet.version, packet.kind, packet.number};
  std::array<iovec, 2> parts = {
      {{&header, sizeof(header)},
       {const_cast<char*>(packet.text.data()), std::min(packet.text.size(), kMaxTextBytes)}}};
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  Control<1> control;
  if (packet.descriptor.valid()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = control.bytes.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    const int number = packet.descriptor.get();
    std::memcpy(CMSG_DATA(rights), &number, sizeof(number));
  }
  if (sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) return SystemFailure("send");
  return absl::OkStatus();
}

absl::StatusOr<Packet> Receive(int socket, std::vector<model::Descriptor>* strays) {
  Header header{};
  std::string text(kMaxTextBytes, '\0');
  std::array<iovec, 2> parts = {{{&header, sizeof(header)}, {text.data(), text.size()}}};
  Control<kMaxDescriptors> control;
  msghdr message{.msg_iov = parts.data(),
                 .msg_iovlen = parts.size(),
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0) return SystemFailure("receive");
  std::vector<model::Descriptor> descriptors = TakeDescriptors(message);
  const absl::Cleanup hand_over = [&] {
    if (strays != nullptr) *strays = std::move(descriptors);
  };

  if (size == 0) return model::Error(ErrorKind::kConnection, "the other end hung up");
  if (header.magic == kMagic && header.version != kVersion) {
    return model::Error(ErrorKind::kUnsupported,
                        fmt::format("a packet of version {} came to a side socket of version {}",
                                    header.version, kVersion));
  }
  if (header.magic != kMagic || std::cmp_less(size, sizeof(header)) ||
      (message.msg_flags & MSG_TRUNC) != 0) {
    return model::Error(ErrorKind::kValue, "the packet is not of arrayd's side socket");
  }
  if (descriptors.size() > 1 || (message.msg_flags & MSG_CTRUNC) != 0) {
    return model::Error(ErrorKind::kValue,
                        "the packet has more than one descriptor, or its receiver has no room "
                        "for another open file");
  }
  text.resize(size - sizeof(header));
  Packet packet{header.kind, header.number, std::move(text)};
  if (!descriptors.empty()) packet.descriptor = std::move(descriptors.front());
  descriptors.clear();
  return packet;
}

}  // namespace arrayd::local
