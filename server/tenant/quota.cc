#include "server/tenant/quota.h"

#include <fmt/core.h>

#include "proto/model/error.h"
#include "proto/model/quote.h"

namespace arrayd::tenant {

absl::Status Quota::Take(int64_t amount) {
  int64_t used = used_;
  while (Fits(amount, used)) {
    if (!used_.compare_exchange_weak(used, used + amount)) continue;
    if (amount <= 0 || used + amount <= covered_.load(std::memory_order_relaxed)) {
      return absl::OkStatus();
    }
    absl::Status status = Cover(used + amount);
    if (!status.ok()) used_ -= amount;
    return status;
  }
  return Refusal(amount, used);
}

int64_t Quota::CoverFor(int64_t used) const {
  const int64_t unfree = std::max<int64_t>(used - price_.free, 0);
  return price_.free + (unfree + step_ - 1) / step_ * step_;
}

// It takes no lock, as paying may free blocks, which come back here. Threads that race both pay,
// and the excess is refunded like any other.
absl::Status Quota::Cover(int64_t used) {
  const int64_t more = CoverFor(used) - covered_;
  if (more <= 0) return absl::OkStatus();
  if (absl::Status status = payer_->PayOverhead(more * price_.bytes); !status.ok()) {
    return model::InContext(fmt::format("the overhead of {} {}", used, unit_), status);
  }
  covered_ += more;
  return absl::OkStatus();
}

void Quota::Uncover(int64_t used, int64_t covered) {
  const int64_t enough = CoverFor(used);
  if (covered_.compare_exchange_strong(covered, enough)) {
    payer_->RefundOverhead((covered - enough) * price_.bytes);
  }
}

absl::Status Quota::Check(int64_t amount) const {
  const int64_t used = used_;
  return Fits(amount, used) ? absl::OkStatus() : Refusal(amount, used);
}

absl::Status Quota::Refusal(int64_t amount, int64_t used) const {
  return model::Error(
      model::ErrorKind::kMemory,
      fmt::format("tenant {} is over its quota of {}: {} asked for, with {} in use of {}",
                  model::Quote(tenant_), unit_, amount, used, limit()));
}

}  // namespace arrayd::tenant
