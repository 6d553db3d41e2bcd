#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "kernels/device.h"

namespace arrayd::schedule {

using Events = absl::InlinedVector<std::shared_ptr<const kernels::Event>, 2>;

// Calls back when events have happened. It waits on them in a thread of its own, because CUDA never
// runs a host callback after a fault.
class Notifier {
 public:
  using Callback = std::function<void(absl::Status)>;

  // What After does if it needs the thread and cannot start it.
  enum class WithoutThread : uint8_t { kWaitHere, kCallBackWithError };

  explicit Notifier(WithoutThread fallback = WithoutThread::kWaitHere) : fallback_(fallback) {}
  // Runs the remaining callbacks.
  ~Notifier();

  // Calls back before returning if the events are ready, or about to be. Blocks while those that
  // wait hold too much memory, of which `held_bytes` is this callback's.
  void After(Events events, Callback callback, int64_t held_bytes);

 private:
  struct Entry {
    Events events;
    Callback callback;
    int64_t bytes = 0;

    void Run() const;
  };

  void Serve();

  const WithoutThread fallback_;
  std::atomic<int> unanswered_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;
  int64_t waiting_bytes_ = 0;
  bool stopping_ = false;
  std::thread thread_;  // Started when first needed.
};

}  // namespace arrayd::schedule
