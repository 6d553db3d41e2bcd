#include "server/memory/account.h"

#include <algorithm>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::memory {

absl::StatusOr<Allocation> Account::Allocate(int64_t bytes, Requester requester) {
  ARRAYD_ASSIGN_OR_RETURN(Allocation allocation, upstream_.Allocate(bytes, requester));
  allocation.user = this;
  const std::lock_guard lock(mutex_);
  usage_.in_use += allocation.bytes;
  usage_.peak = std::max(usage_.peak, usage_.in_use);
  usage_.allocated += allocation.bytes;
  ++usage_.allocations;
  return allocation;
}

void Account::Free(Allocation allocation) {
  {
    const std::lock_guard lock(mutex_);
    usage_.in_use -= allocation.bytes;
  }
  upstream_.Free(std::move(allocation));
}

Account::Usage Account::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

}  // namespace arrayd::memory
