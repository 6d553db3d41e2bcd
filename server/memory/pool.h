#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "kernels/device.h"
#include "server/memory/allocator.h"
#include "server/memory/slabs.h"

namespace arrayd::memory {

// Keeps freed memory of one device for reuse: at once by the stream that used it last, and by
// others when that work has ended. In use and cached together never exceed the limit. Shared
// memory is never reused, as a client may still map it: once freed, it only waits for its work.
//
// The host's pool also counts the tenants' overhead. Nothing can be spilled from it, so it keeps a
// reserve from a tenant that has no quota.
class Pool final : public Allocator {
 public:
  struct Usage {
    int64_t in_use = 0;
    int64_t cached = 0;

    bool operator==(const Usage&) const = default;
  };

  // Each shared allocation may hold a descriptor, hence `max_shared`.
  Pool(kernels::Device& device, int64_t limit, int64_t max_shared = INT64_MAX)
      : device_(device), limit_(limit), max_shared_(max_shared) {}
  ~Pool() override;

  absl::StatusOr<Allocation> Allocate(int64_t bytes, Requester requester) override;
  // Does not wait for the work on cached memory.
  absl::StatusOr<Allocation> TryAllocate(int64_t bytes, Requester requester);
  void Free(Allocation allocation) override;

  // For host memory that the daemon takes from malloc on a tenant's behalf. It never waits.
  absl::Status TakeOverhead(int64_t bytes, const Owner& owner);
  void GiveOverhead(int64_t bytes);

  // What a request takes of the limit, at least.
  static int64_t Rounded(int64_t bytes);

  // Memory for what other devices spill. It is outside the limit, but with all the rest within
  // what the device has. It is uncleared, and must not outlive the pool.
  absl::StatusOr<std::shared_ptr<std::byte>> AllocateAside(int64_t bytes);
  // How much of that `requester` may cause to be taken. It may be null.
  int64_t RoomAside(const Owner* requester) const;

  // Stop keeping idle blocks: all of them, those that `user` freed, or those that are shared.
  void DropCached();
  void DropCachedOf(const void* user);
  // Returns whether it had any, in use or not.
  bool DropShared();
  // Gives the device back the slabs that no block lies in, and says whether there were any. That
  // may stall it.
  bool Trim() { return slabs_.Trim(); }

  kernels::Device& device() const { return device_; }
  int64_t limit() const { return limit_; }
  Usage usage() const;
  // The part of what is in use that clients can map.
  int64_t shared_bytes() const { return shared_bytes_; }
  int64_t shared_count() const { return shared_count_; }
  int64_t max_shared() const { return max_shared_; }
  bool CanShareMore() const { return shared_count_ < max_shared_; }

  // The cached bytes that work still uses.
  struct Busy {
    int64_t own = 0;
    int64_t others = 0;
  };
  Busy BusyFor(const Owner* owner) const;

 private:
  // Who is asking. Only on the host does its standing matter.
  struct Asker {
    const Owner* owner = nullptr;
    Owner::Standing standing;
  };

  Asker AskerFor(const Owner* owner) const;
  std::optional<Allocation> Reuse(int64_t bytes, StreamId stream, const Asker& asker);
  void Tidy(const Asker& asker);
  absl::StatusOr<Allocation> Grow(int64_t bytes, bool shared, const Asker& asker);
  absl::StatusOr<Allocation> GrowShared(int64_t bytes, const Asker& asker);
  absl::Status Reserve(int64_t bytes, const Asker& asker);
  void Unreserve(int64_t bytes);
  // OK if the bytes would fit once the cache is empty.
  absl::Status CheckFits(int64_t bytes, const Asker& asker) const;
  void Release(Allocation& allocation);

  // These need the lock.
  // What the device has that is neither in use nor set aside.
  int64_t Unspent() const;
  // The same within the limit.
  int64_t Unused() const;
  // What the asker must leave to others, if it holds `more` beside what it is charged for.
  int64_t ReservedFrom(const Asker& asker, int64_t more = 0) const;
  int64_t CachedBy(const Owner* owner) const;
  void CountCached(const Allocation& allocation, int sign);
  absl::Status Exhausted(int64_t bytes, const Asker& asker) const;

  Fences CachedFences() const;
  // `chosen` picks only idle blocks.
  void DropCachedIf(const std::function<bool(const Allocation&)>& chosen);

  kernels::Device& device_;
  const int64_t limit_;
  const int64_t max_shared_;
  const bool is_host_ = device_.info().name == "cpu";
  Slabs slabs_{device_, limit_};
  std::atomic<int64_t> shared_count_ = 0;
  std::atomic<int64_t> shared_bytes_ = 0;
  // Given back to malloc in small pieces since it last returned pages to the system.
  std::atomic<int64_t> heap_freed_ = 0;

  // Held while memory is on its way back to the device, so that nobody gives up before it is there.
  std::mutex dropping_;

  mutable std::mutex mutex_;
  std::multimap<int64_t, Allocation> cache_;  // By size; among equals the warmest first.
  Usage usage_;
  absl::flat_hash_map<const Owner*, int64_t> cached_by_;
  int64_t aside_ = 0;
  int64_t overhead_ = 0;
};

}  // namespace arrayd::memory
