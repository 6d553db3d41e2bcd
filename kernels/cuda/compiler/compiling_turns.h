#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kernels/share.h"

namespace arrayd::kernels::cuda {

// Lets each share do one thing at a time, in the order of asking. No share waits for another.
// Thread-safe.
class CompilingTurns {
 public:
  absl::Status InTurn(const Compiling& share, absl::FunctionRef<bool()> is_cancelled,
                      absl::FunctionRef<absl::Status()> work) {
    std::unique_lock lock(mutex_);
    const auto place = line_.insert(line_.end(), &share);
    while (std::ranges::find(line_, &share) != place && !is_cancelled()) {
      left_.wait_for(lock, kPatience);
    }
    lock.unlock();
    absl::Status status = is_cancelled() ? absl::CancelledError() : work();
    lock.lock();
    line_.erase(place);
    left_.notify_all();
    return status;
  }

 private:
  // Nothing announces a cancellation.
  static constexpr std::chrono::milliseconds kPatience{20};

  std::mutex mutex_;
  std::condition_variable left_;
  std::list<const Compiling*> line_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace arrayd::kernels::cuda
