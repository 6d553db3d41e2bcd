#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace arrayd::tenant {

// How much of one thing a tenant has, and may have. Thread-safe.
class Quota {
 public:
  static constexpr int64_t kUnlimited = INT64_MAX;

  // Both texts outlive it. `unit` is a plural, such as "handles".
  Quota(std::string_view tenant, std::string_view unit, int64_t limit)
      : tenant_(tenant), unit_(unit), limit_(limit) {}

  // The error gives the request, the use and the limit.
  absl::Status Take(int64_t amount);
  // For what exists already, and so cannot be refused.
  void Force(int64_t amount) { used_ += amount; }
  void Give(int64_t amount) { used_ -= amount; }

  int64_t used() const { return used_; }
  int64_t limit() const { return limit_; }

 private:
  const std::string_view tenant_;
  const std::string_view unit_;
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace arrayd::tenant
