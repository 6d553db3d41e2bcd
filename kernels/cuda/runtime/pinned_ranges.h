#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>

#include "absl/base/thread_annotations.h"
#include "kernels/cuda/runtime/context.h"

namespace arrayd::kernels::cuda {

// Others' host memory that is page-locked for the GPU. Unlocking may wait for the whole GPU, so it
// does not happen when an owner leaves, but in Trim, or when the limit is in the way. Thread-safe.
class PinnedRanges {
 public:
  PinnedRanges(const Context& context, int64_t limit_bytes)
      : context_(context), limit_bytes_(limit_bytes) {}

  // As in Device. While one thread pins a range, the others are told that it is not pinned.
  bool Pin(std::span<std::byte> memory, const std::shared_ptr<const void>& owner);
  void Trim();

 private:
  struct Range {
    std::span<std::byte> memory;
    std::shared_ptr<const void> owner;
    // Null until the driver has agreed. It goes before the owner does.
    std::unique_ptr<std::byte, Releaser<&Driver::MemHostUnregister>> registered;
  };

  int64_t RoomLeft() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Context& context_;
  const int64_t limit_bytes_;
  std::mutex mutex_;
  std::list<Range> ranges_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace arrayd::kernels::cuda
