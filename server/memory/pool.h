#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "kernels/device.h"
#include "server/memory/allocator.h"

namespace arrayd::memory {

// Keeps freed memory of one device for reuse: at once by the stream that used it last, and by
// others when that work has ended. In use and cached together never exceed the limit.
class Pool final : public Allocator {
 public:
  struct Usage {
    int64_t in_use = 0;
    int64_t cached = 0;
  };

  Pool(kernels::Device& device, int64_t limit) : device_(device), limit_(limit) {}
  ~Pool() override;

  absl::StatusOr<Allocation> Allocate(int64_t bytes, Requester requester) override;
  void Free(Allocation allocation) override;

  // Give idle memory back to the device: all of it, or what `user` freed.
  void DropCached();
  void DropCachedOf(const void* user);

  int64_t limit() const { return limit_; }
  Usage usage() const;

 private:
  std::optional<Allocation> Reuse(int64_t bytes, StreamId stream);
  absl::StatusOr<Allocation> Grow(int64_t bytes);
  absl::Status Exhausted(int64_t bytes) const;
  Fences CachedFences() const;
  // `chosen` picks only idle blocks.
  void DropCachedIf(const std::function<bool(const Allocation&)>& chosen);

  kernels::Device& device_;
  const int64_t limit_;

  // Held while memory is on its way back to the device, so that nobody gives up before it is there.
  std::mutex dropping_;

  mutable std::mutex mutex_;
  std::multimap<int64_t, Allocation> cache_;  // By size; among equals the warmest first.
  Usage usage_;
};

}  // namespace arrayd::memory
