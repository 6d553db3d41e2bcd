#pragma once

#include <cstdint>
#include <mutex>

#include "server/memory/allocator.h"

namespace arrayd::memory {

// Counts one user's share of another allocator, which must outlive it.
class Account final : public Allocator {
 public:
  struct Usage {
    int64_t in_use = 0;
    int64_t peak = 0;
    int64_t allocations = 0;
    int64_t allocated = 0;  // Over all time.
  };

  explicit Account(Allocator& upstream) : upstream_(upstream) {}

  absl::StatusOr<Allocation> Allocate(int64_t bytes, Requester requester) override;
  void Free(Allocation allocation) override;

  Usage usage() const;

 private:
  Allocator& upstream_;
  mutable std::mutex mutex_;
  Usage usage_;
};

}  // namespace arrayd::memory
