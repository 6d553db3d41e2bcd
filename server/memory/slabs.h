#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "kernels/device.h"

namespace arrayd::memory {

// Cuts blocks out of larger allocations, and keeps those when they are empty: a GPU allocates whole
// pages, and freeing may stall all its tenants. For a device without pages, it passes calls on.
// Thread-safe.
class Slabs {
 public:
  // It takes more than `limit` from the device only when it has no empty slab.
  Slabs(kernels::Device& device, int64_t limit) : device_(device), limit_(limit) {}
  Slabs(const Slabs&) = delete;
  Slabs& operator=(const Slabs&) = delete;
  ~Slabs() { Trim(); }

  // A block is aligned to whatever all the sizes are multiples of.
  absl::StatusOr<std::byte*> Allocate(int64_t bytes);
  // No work may still use the block.
  void Free(std::byte* data, int64_t bytes);

  // Gives the empty slabs back to the device, and says whether there were any.
  bool Trim();
  // The same, if they and so many bytes more would exceed the limit.
  void TrimToFit(int64_t bytes);

 private:
  using Gap = std::pair<int64_t, std::byte*>;  // Its size and its address.

  struct Slab {
    int64_t bytes = 0;
    std::map<std::byte*, int64_t> gaps;  // No two touch.
  };

  int64_t InPages(int64_t bytes) const;
  int64_t SlabBytesFor(int64_t bytes) const;
  std::byte* Cut(int64_t bytes);
  absl::StatusOr<std::byte*> Grow(int64_t slab_bytes, int64_t bytes);
  // These need the lock.
  Slab& SlabAround(std::byte* data);
  void AddGap(Slab& slab, std::byte* data, int64_t bytes);
  void RemoveGap(Slab& slab, std::byte* data, int64_t bytes);

  kernels::Device& device_;
  const int64_t limit_;
  const int64_t page_bytes_ = device_.info().page_bytes;

  // Held while slabs are on their way back to the device, so that nobody gives up before that.
  std::mutex trimming_;

  std::mutex mutex_;
  std::map<std::byte*, Slab> slabs_ ABSL_GUARDED_BY(mutex_);
  std::map<int64_t, std::set<Gap>> gaps_ ABSL_GUARDED_BY(mutex_);  // By the size of their slab.
  int64_t held_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace arrayd::memory
