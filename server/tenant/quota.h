#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/status.h"

namespace arrayd::tenant {

// The host's memory that each unit of something takes, and how many a tenant has without paying.
struct Price {
  int64_t bytes = 0;
  int64_t free = INT64_MAX;
};

// Who pays for that memory.
class Payer {
 public:
  virtual ~Payer() = default;

  virtual absl::Status PayOverhead(int64_t bytes) = 0;
  virtual void RefundOverhead(int64_t bytes) = 0;
};

// How much of one thing a tenant has, and may have. Thread-safe.
class Quota {
 public:
  static constexpr int64_t kUnlimited = INT64_MAX;

  // Both texts outlive it. `unit` is a plural, such as "handles".
  Quota(std::string_view tenant, std::string_view unit, int64_t limit = kUnlimited)
      : tenant_(tenant), unit_(unit), limit_(limit) {}
  // Units beyond the free ones are paid for too, in coarse steps, so that most calls need not.
  Quota(std::string_view tenant, std::string_view unit, Payer& payer, Price price)
      : tenant_(tenant),
        unit_(unit),
        payer_(&payer),
        price_(price),
        step_(std::max<int64_t>(kStepBytes / price.bytes, 1)),
        limit_(kUnlimited) {}

  // The error gives the request, the use and the limit.
  absl::Status Take(int64_t amount);
  // Whether the limit has room for it now.
  absl::Status Check(int64_t amount) const;
  // For what exists already, and so cannot be refused. The next Take pays for it.
  void Force(int64_t amount) {
    const int64_t used = used_ += amount;
    const int64_t covered = covered_.load(std::memory_order_relaxed);
    if (covered > price_.free && used < covered - 2 * step_) Uncover(used, covered);
  }
  void Give(int64_t amount) { Force(-amount); }

  int64_t used() const { return used_; }
  int64_t limit() const { return limit_; }
  // What is in use stays, even if that is more.
  void set_limit(int64_t limit) { limit_ = limit; }

 private:
  static constexpr int64_t kStepBytes = 256 << 10;

  // A lowered limit may be below the use. Asking for nothing more is fine even then.
  bool Fits(int64_t amount, int64_t used) const { return amount <= 0 || amount <= limit_ - used; }
  absl::Status Refusal(int64_t amount, int64_t used) const;
  int64_t CoverFor(int64_t used) const;
  absl::Status Cover(int64_t used);
  void Uncover(int64_t used, int64_t covered);

  const std::string_view tenant_;
  const std::string_view unit_;
  Payer* const payer_ = nullptr;
  const Price price_;
  const int64_t step_ = 1;
  std::atomic<int64_t> limit_;
  std::atomic<int64_t> used_ = 0;
  std::atomic<int64_t> covered_ = price_.free;  // The units that are free or paid for.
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
