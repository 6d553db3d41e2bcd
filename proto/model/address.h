#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace arrayd::model {

// Where a daemon listens: a socket's path, or else a host and a port.
struct Address {
  std::string socket_path;
  std::string host;  // Without an IPv6 address's brackets.
  int port = 0;      // For a listener, 0 picks a free one.

  bool is_unix() const { return !socket_path.empty(); }
  bool operator==(const Address&) const = default;
};

// Reads `unix:PATH`, `unix:///ABSOLUTE_PATH` or `HOST:PORT`, with an IPv6 host in brackets.
// A path may begin with ~/.
absl::StatusOr<Address> ParseAddress(std::string_view text);

// The form for people, which ParseAddress reads back.
std::string ToString(const Address& address);

// Whether only this machine can reach it: a socket, `localhost` or a loopback number.
bool IsLoopback(const Address& address);

}  // namespace arrayd::model
