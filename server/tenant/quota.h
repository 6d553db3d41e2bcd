#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/status.h"

namespace arrayd::tenant {

// How much of one thing a tenant has, and may have. Thread-safe.
class Quota {
 public:
  static constexpr int64_t kUnlimited = INT64_MAX;

  // Both texts outlive it. `unit` is a plural, such as "handles".
  Quota(std::string_view tenant, std::string_view unit, int64_t limit = kUnlimited)
      : tenant_(tenant), unit_(unit), limit_(limit) {}

  // The error gives the request, the use and the limit.
  absl::Status Take(int64_t amount);
  // Whether Take would succeed now.
  absl::Status Check(int64_t amount) const;
  // For what exists already, and so cannot be refused.
  void Force(int64_t amount) { used_ += amount; }
  void Give(int64_t amount) { used_ -= amount; }

  int64_t used() const { return used_; }
  int64_t limit() const { return limit_; }
  // What is in use stays, even if that is more.
  void set_limit(int64_t limit) { limit_ = limit; }

 private:
  // A lowered limit may be below the use. Asking for nothing more is fine even then.
  bool Fits(int64_t amount, int64_t used) const { return amount <= 0 || amount <= limit_ - used; }
  absl::Status Refusal(int64_t amount, int64_t used) const;

  const std::string_view tenant_;
  const std::string_view unit_;
  std::atomic<int64_t> limit_;
  std::atomic<int64_t> used_ = 0;
};

// One session's part of a quota, given back when this is destroyed. An unchanged amount touches
// nothing that other threads use.
class Holding {
 public:
  explicit Holding(Quota& quota) : quota_(quota) {}
  Holding(const Holding&) = delete;
  Holding& operator=(const Holding&) = delete;
  ~Holding() { quota_.Give(amount_); }

  // Grows to `amount`, if it is less.
  absl::Status Reach(int64_t amount) {
    if (amount <= amount_) return absl::OkStatus();
    absl::Status status = quota_.Take(amount - amount_);
    if (status.ok()) amount_ = amount;
    return status;
  }

  void Force(int64_t amount) {
    if (amount != amount_) quota_.Force(amount - std::exchange(amount_, amount));
  }

  int64_t amount() const { return amount_; }

 private:
  Quota& quota_;
  int64_t amount_ = 0;
};

}  // namespace arrayd::tenant
