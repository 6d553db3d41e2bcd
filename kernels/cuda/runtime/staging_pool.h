#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "absl/base/thread_annotations.h"
#include "kernels/cuda/runtime/context.h"
#include "kernels/device.h"

namespace arrayd::kernels::cuda {

// Page-locked host memory, which the GPU can copy from and to while the host goes on. Thread-safe.
class StagingPool {
 public:
  struct Block {
    PinnedMemory memory;
    int64_t bytes = 0;
    // Whoever queues a copy sets this. The block is not reused or freed before it is ready.
    std::shared_ptr<const Event> copied;
  };

  StagingPool(const Context& context, int64_t limit_bytes)
      : context_(context), limit_bytes_(limit_bytes) {}

  // A block of at least `bytes`, which returns to the pool when it is dropped. Null if the limit is
  // reached: waiting could deadlock, since the caller may be the one who holds the rest.
  std::shared_ptr<Block> Take(int64_t bytes);

 private:
  std::shared_ptr<Block> Lend(Block block);

  const Context& context_;
  const int64_t limit_bytes_;
  std::mutex mutex_;
  int64_t pinned_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::list<Block> returned_ ABSL_GUARDED_BY(mutex_);  // Oldest first.
};

}  // namespace arrayd::kernels::cuda
