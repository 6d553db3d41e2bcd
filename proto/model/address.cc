#include "proto/model/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "proto/model/error.h"
#include "proto/model/text_file.h"

namespace arrayd::model {
namespace {

constexpr std::string_view kUnixScheme = "unix:";
constexpr size_t kSocketPathBytes = sizeof(sockaddr_un::sun_path);
constexpr uint8_t kLoopbackNetwork = 127;

absl::Status Refusal(std::string_view rule) { return Error(ErrorKind::kValue, rule); }

bool IsIpv6(const std::string& host) {
  in6_addr number{};
  return inet_pton(AF_INET6, host.c_str(), &number) == 1;
}

bool IsHostName(std::string_view host) {
  return std::ranges::all_of(
      host, [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_'; });
}

absl::StatusOr<Address> ParseSocketPath(std::string_view text) {
  ARRAYD_ASSIGN_OR_RETURN(const std::string expanded, ExpandHome(text));
  std::string_view path = expanded;
  if (path.starts_with("//")) {
    path.remove_prefix(2);
    if (!path.starts_with('/')) return Refusal("an absolute path must follow unix://");
  }
  if (path.empty()) return Refusal("a socket's path must follow unix:");
  if (path.size() >= kSocketPathBytes) {
    return Refusal(fmt::format("the path has {} bytes, and with its terminator must fit in {}",
                               path.size(), kSocketPathBytes));
  }
  while (path.starts_with("//")) path.remove_prefix(1);
  return Address{.socket_path = std::string(path)};
}

absl::StatusOr<Address> ParseHostAndPort(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) {
    return Refusal("expected unix:PATH or HOST:PORT");
  }
  std::string host(text.substr(0, colon));
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    if (!IsIpv6(host)) return Refusal("brackets must hold an IPv6 address");
  } else if (IsIpv6(host)) {
    return Refusal("an IPv6 address needs brackets, as in [::1]:7420");
  } else if (host.empty() || !IsHostName(host)) {
    return Refusal("a host's name or number must come before the port");
  }

  const std::string digits(text.substr(colon + 1));
  const char* const last = digits.data() + digits.size();
  uint16_t port = 0;
  if (const auto parsed = std::from_chars(digits.data(), last, port);
      parsed.ec != std::errc() || parsed.ptr != last) {
    return Refusal("the port must be a number from 0 to 65535");
  }
  return Address{.host = std::move(host), .port = port};
}

}  // namespace

absl::StatusOr<Address> ParseAddress(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return Refusal("an address cannot hold a NUL");
  absl::StatusOr<Address> address = text.starts_with(kUnixScheme)
                                        ? ParseSocketPath(text.substr(kUnixScheme.size()))
                                        : ParseHostAndPort(text);
  if (!address.ok()) return InContext(fmt::format("address \"{}\"", text), address.status());
  return address;
}

std::string ToString(const Address& address) {
  if (address.is_unix()) return fmt::format("{}{}", kUnixScheme, address.socket_path);
  if (IsIpv6(address.host)) return fmt::format("[{}]:{}", address.host, address.port);
  return fmt::format("{}:{}", address.host, address.port);
}

bool IsLoopback(const Address& address) {
  if (address.is_unix() || absl::EqualsIgnoreCase(address.host, "localhost")) return true;
  if (in_addr v4{}; inet_pton(AF_INET, address.host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24 == kLoopbackNetwork;
  }
  in6_addr v6{};
  if (inet_pton(AF_INET6, address.host.c_str(), &v6) != 1) return false;
  return IN6_IS_ADDR_LOOPBACK(&v6) ||
         (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == kLoopbackNetwork);
}

}  // namespace arrayd::model
