#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "kernels/device.h"
#include "server/memory/allocator.h"
#include "server/memory/slabs.h"

namespace arrayd::memory {

// Keeps freed memory of one device for reuse: at once by the stream that used it last, and by
// others when that work has ended. In use and cached together never exceed the limit. Shared
// memory is never reused, as a client may still map it: once freed, it only waits for its work.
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

  // What a request takes of the limit, at least.
  static int64_t Rounded(int64_t bytes);

  // Memory for what other devices spill. It is outside the limit, but with all the rest within
  // what the device has. It is uncleared, and must not outlive the pool.
  absl::StatusOr<std::shared_ptr<std::byte>> AllocateAside(int64_t bytes);
  int64_t RoomAside() const;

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
  bool CanShareMore() const { return shared_count_ < max_shared_; }

 private:
  std::optional<Allocation> Reuse(int64_t bytes, StreamId stream);
  absl::StatusOr<Allocation> Grow(int64_t bytes, bool shared);
  absl::StatusOr<Allocation> GrowShared(int64_t bytes);
  absl::Status Reserve(int64_t bytes);
  void Unreserve(int64_t bytes);
  // What the device has that is neither in use nor set aside. Needs the lock.
  int64_t Unspent() const;
  absl::Status Exhausted(int64_t bytes) const;
  Fences CachedFences() const;
  // `chosen` picks only idle blocks.
  void DropCachedIf(const std::function<bool(const Allocation&)>& chosen);

  kernels::Device& device_;
  const int64_t limit_;
  const int64_t max_shared_;
  Slabs slabs_{device_, limit_};
  std::atomic<int64_t> shared_count_ = 0;
  std::atomic<int64_t> shared_bytes_ = 0;

  // Held while memory is on its way back to the device, so that nobody gives up before it is there.
  std::mutex dropping_;

  mutable std::mutex mutex_;
  std::multimap<int64_t, Allocation> cache_;  // By size; among equals the warmest first.
  Usage usage_;
  int64_t aside_ = 0;
};

}  // namespace arrayd::memory
