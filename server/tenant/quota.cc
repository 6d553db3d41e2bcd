#include "server/tenant/quota.h"

#include <fmt/core.h>

#include "proto/model/error.h"
#include "proto/model/quote.h"

namespace arrayd::tenant {

absl::Status Quota::Take(int64_t amount) {
  int64_t used = used_;
  while (Fits(amount, used)) {
    if (used_.compare_exchange_weak(used, used + amount)) return absl::OkStatus();
  }
  return Refusal(amount, used);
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
