#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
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
  // Numbers the events of one stream. They end in order, so one that is seen to have ended answers
  // for all before it, without a call of the driver.
  struct Progress {
    std::atomic<uint64_t> recorded = 0;
    std::atomic<uint64_t> ended = 0;
  };

  // A wait for the last event of a stream first polls for `poll_time`.
  explicit EventPool(const Context& context, std::chrono::microseconds poll_time = {})
      : context_(context), poll_time_(poll_time) {}

  absl::StatusOr<std::shared_ptr<const Event>> Record(
      CUstream stream, Timing timing,
      std::shared_ptr<Progress> progress = std::make_shared<Progress>());

  const Context& context() const { return context_; }

  // Null for an event of another back end.
  static CUevent HandleOf(const Event& event);

 private:
  class PooledEvent;

  absl::StatusOr<OwnedEvent> Take(Timing timing);
  void Return(OwnedEvent event, Timing timing);

  const Context& context_;
  const std::chrono::microseconds poll_time_;
  std::mutex mutex_;
  std::array<std::vector<OwnedEvent>, 2> idle_ ABSL_GUARDED_BY(mutex_);  // By Timing.
};

// The events of one stream. One thread at a time uses it.
class Timeline {
 public:
  Timeline(EventPool& events, CUstream stream) : events_(events), stream_(stream) {}

  // Comes before anything else is queued on the stream.
  void NoteWork() { last_.reset(); }

  // For an untimed event the last one serves, if no work has followed it.
  absl::StatusOr<std::shared_ptr<const Event>> Record(Timing timing);

  // Waits for all the work in the stream.
  absl::Status Finish();

 private:
  EventPool& events_;
  const CUstream stream_;
  const std::shared_ptr<EventPool::Progress> progress_ = std::make_shared<EventPool::Progress>();
  std::shared_ptr<const Event> last_;
};

}  // namespace arrayd::kernels::cuda
