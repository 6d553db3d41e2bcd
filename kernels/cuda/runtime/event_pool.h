#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "kernels/cuda/runtime/context.h"
#include "kernels/device.h"

namespace arrayd::kernels::cuda {

// Records events whose waiters sleep, and reuses the driver's handles. Thread-safe.
class EventPool {
 public:
  explicit EventPool(const Context& context) : context_(context) {}

  absl::StatusOr<std::shared_ptr<const Event>> Record(CUstream stream, Timing timing);

  // Waits for all the work in `stream`.
  absl::Status Finish(CUstream stream);

  // Null for an event of another back end.
  static CUevent HandleOf(const Event& event);

 private:
  class PooledEvent;

  absl::StatusOr<OwnedEvent> Take(Timing timing);
  void Return(OwnedEvent event, Timing timing);

  const Context& context_;
  std::mutex mutex_;
  std::array<std::vector<OwnedEvent>, 2> idle_ ABSL_GUARDED_BY(mutex_);  // By Timing.
};

}  // namespace arrayd::kernels::cuda
