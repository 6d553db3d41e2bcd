#include "server/memory/account.h"

#include <fmt/core.h>

#include <algorithm>

#include "proto/model/error.h"

namespace arrayd::memory {

absl::StatusOr<Allocation> Account::Allocate(int64_t bytes, Requester requester) {
  const std::lock_guard lock(mutex_);
  if (limit_ && bytes > *limit_ - usage_.in_use) {
    return model::Error(
        model::ErrorKind::kMemory,
        fmt::format("out of memory in pool \"{}\": {} bytes asked for, with {} in use of {}", name_,
                    bytes, usage_.in_use, *limit_));
  }
  ARRAYD_ASSIGN_OR_RETURN(Allocation allocation, upstream_.Allocate(bytes, requester));
  allocation.requested = bytes;
  usage_.in_use += bytes;
  usage_.peak = std::max(usage_.peak, usage_.in_use);
  usage_.allocated += bytes;
  ++usage_.allocations;
  return allocation;
}

void Account::Free(Allocation allocation) {
  {
    const std::lock_guard lock(mutex_);
    usage_.in_use -= allocation.requested;
  }
  allocation.user = this;
  upstream_.Free(std::move(allocation));
}

Account& Account::OpenShare(std::string name, std::optional<int64_t> limit) {
  const std::lock_guard lock(mutex_);
  return shares_.emplace_back(*this, std::move(name), limit);
}

Account::Usage Account::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

}  // namespace arrayd::memory
