#pragma once

#include <chrono>

#include "absl/functional/function_ref.h"
#include "server/memory/allocator.h"

namespace arrayd::memory {

// Bounds one wait for memory that another tenant's work is using. A tenant's own work may take as
// long as it likes.
class Patience {
 public:
  static constexpr std::chrono::seconds kLongestWait{5};

  explicit Patience(const Requester& requester);

  // Whether the next attempt is the last. `is_own_wait` is asked only now and then, and says
  // whether the end of the requester's own work would be enough.
  bool IsOver(absl::FunctionRef<bool()> is_own_wait);
  // The line in which it waits has moved.
  void Renew() { deadline_ = Clock::now() + kLongestWait; }
  // For when the last attempt has failed.
  absl::Status GiveUp(std::string_view device, int64_t bytes) const;

 private:
  using Clock = std::chrono::steady_clock;

  const Owner* const owner_;
  const Clock::time_point began_ = Clock::now();
  Clock::time_point deadline_;
};

}  // namespace arrayd::memory
