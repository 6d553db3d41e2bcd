#include "server/memory/account.h"

#include <fmt/core.h>

#include <algorithm>

#include "proto/model/error.h"

namespace arrayd::memory {

absl::StatusOr<Allocation> Account::Allocate(int64_t bytes, Requester requester) {
  ARRAYD_RETURN_IF_ERROR(CheckRoom(bytes));
  // Not under the lock: it may wait, and other threads free meanwhile.
  ARRAYD_ASSIGN_OR_RETURN(Allocation allocation, upstream_.Allocate(bytes, requester));
  allocation.requested = requester.shared ? allocation.bytes : bytes;
  std::unique_lock lock(mutex_);
  if (absl::Status room = CheckRoomLocked(allocation.requested); !room.ok()) {
    lock.unlock();
    upstream_.Free(std::move(allocation));
    return room;
  }
  usage_.in_use += allocation.requested;
  usage_.peak = std::max(usage_.peak, usage_.in_use);
  usage_.allocated += allocation.requested;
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

void Account::Disown(int64_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    usage_.in_use -= bytes;
  }
  upstream_.Disown(bytes);
}

Account& Account::OpenShare(std::string name, std::optional<int64_t> limit) {
  const std::lock_guard lock(mutex_);
  return shares_.emplace_back(*this, std::move(name), limit);
}

absl::Status Account::CheckRoom(int64_t bytes) const {
  if (!limit_) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  return CheckRoomLocked(bytes);
}

absl::Status Account::CheckRoomLocked(int64_t bytes) const {
  if (!limit_ || bytes <= *limit_ - usage_.in_use) return absl::OkStatus();
  return model::Error(
      model::ErrorKind::kMemory,
      fmt::format("out of memory in pool \"{}\": {} bytes asked for, with {} in use of {}", name_,
                  bytes, usage_.in_use, *limit_));
}

Account::Usage Account::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

}  // namespace arrayd::memory
