#pragma once

#include <sys/socket.h>

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/token/token.h"

namespace arrayd::auth {

// Carries what the kernel says of a side socket's peer over to a gRPC call. Thread-safe.
class Tickets {
 public:
  absl::StatusOr<std::string> Issue(const ucred& peer);
  // Works once for each ticket, and only soon after its issue.
  std::optional<ucred> Redeem(std::string_view ticket);

 private:
  struct Issued {
    token::Digest digest;
    ucred peer;
    std::chrono::steady_clock::time_point expiry;
  };

  // Needs the lock.
  void DropExpired();

  std::mutex mutex_;
  std::deque<Issued> issued_;  // Oldest first.
};

}  // namespace arrayd::auth
