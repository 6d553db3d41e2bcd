#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "server/memory/allocator.h"

namespace arrayd::memory {

// Counts, and may limit, the bytes that one user asks of another allocator, which must outlive it.
// Shared memory counts with its padding, which the user can reach.
class Account final : public Allocator {
 public:
  struct Usage {
    int64_t in_use = 0;
    int64_t peak = 0;
    int64_t allocations = 0;
    int64_t allocated = 0;  // Over all time.
  };

  explicit Account(Allocator& upstream, std::string name = "", std::optional<int64_t> limit = {})
      : upstream_(upstream), name_(std::move(name)), limit_(limit) {}

  absl::StatusOr<Allocation> Allocate(int64_t bytes, Requester requester) override;
  void Free(Allocation allocation) override;
  void Disown(int64_t bytes) override;

  // An account over this one, which lives as long.
  Account& OpenShare(std::string name, std::optional<int64_t> limit);

  Usage usage() const;
  std::optional<int64_t> limit() const { return limit_; }

 private:
  absl::Status CheckRoom(int64_t bytes) const;
  absl::Status CheckRoomLocked(int64_t bytes) const;

  Allocator& upstream_;
  const std::string name_;
  const std::optional<int64_t> limit_;
  mutable std::mutex mutex_;
  Usage usage_;
  std::list<Account> shares_;
};

}  // namespace arrayd::memory
