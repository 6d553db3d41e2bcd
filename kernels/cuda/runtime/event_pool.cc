#include "kernels/cuda/runtime/event_pool.h"

#include <utility>

#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

constexpr size_t kMaxIdleEvents = 4096;

}  // namespace

class EventPool::PooledEvent final : public Event {
 public:
  PooledEvent(EventPool& pool, OwnedEvent event, Timing timing, std::shared_ptr<Progress> progress)
      : pool_(pool),
        event_(std::move(event)),
        timing_(timing),
        progress_(std::move(progress)),
        number_(++progress_->recorded) {}

  // Even a pending handle may be recorded again: a stream waits for the record that was the latest
  // when it was told to.
  ~PooledEvent() override { pool_.Return(std::move(event_), timing_); }

  CUevent handle() const { return event_.get(); }

  bool Ready() const override {
    if (progress_->ended >= number_) return true;
    if (!pool_.context_.HasEnded(handle())) return false;
    NoteEnded();
    return true;
  }

  // With more work behind it the GPU stays busy, and the time that waking takes is not lost.
  bool ReadySoon() const override {
    if (Ready()) return true;
    if (progress_->recorded > number_ || polled_.exchange(true)) return false;
    const auto deadline = std::chrono::steady_clock::now() + pool_.poll_time_;
    while (std::chrono::steady_clock::now() < deadline) {
      if (Ready()) return true;
    }
    return false;
  }

  absl::Status Wait() const override {
    if (ReadySoon()) return pool_.context_.Health();
    ARRAYD_RETURN_IF_ERROR(
        pool_.context_.Call("waiting for an event", &Driver::EventSynchronize, handle()));
    NoteEnded();
    return absl::OkStatus();
  }

  absl::StatusOr<std::chrono::nanoseconds> Since(const Event& start) const override {
    float milliseconds = 0;
    ARRAYD_RETURN_IF_ERROR(pool_.context_.Call("timing events", &Driver::EventElapsedTime,
                                               &milliseconds, HandleOf(start), handle()));
    return std::chrono::round<std::chrono::nanoseconds>(
        std::chrono::duration<double, std::milli>(milliseconds));
  }

 private:
  void NoteEnded() const {
    uint64_t known = progress_->ended;
    while (known < number_ && !progress_->ended.compare_exchange_weak(known, number_)) {
    }
  }

  EventPool& pool_;
  OwnedEvent event_;
  const Timing timing_;
  const std::shared_ptr<Progress> progress_;
  const uint64_t number_;
  mutable std::atomic<bool> polled_ = false;
};

absl::StatusOr<std::shared_ptr<const Event>> EventPool::Record(CUstream stream, Timing timing,
                                                               std::shared_ptr<Progress> progress) {
  ARRAYD_ASSIGN_OR_RETURN(OwnedEvent event, Take(timing));
  ARRAYD_RETURN_IF_ERROR(
      context_.Call("recording an event", &Driver::EventRecord, event.get(), stream));
  return std::make_shared<const PooledEvent>(*this, std::move(event), timing, std::move(progress));
}

CUevent EventPool::HandleOf(const Event& event) {
  const auto* pooled = dynamic_cast<const PooledEvent*>(&event);
  return pooled != nullptr ? pooled->handle() : nullptr;
}

absl::StatusOr<OwnedEvent> EventPool::Take(Timing timing) {
  {
    const std::lock_guard lock(mutex_);
    if (std::vector<OwnedEvent>& idle = idle_[static_cast<int>(timing)]; !idle.empty()) {
      OwnedEvent event = std::move(idle.back());
      idle.pop_back();
      return event;
    }
  }
  const unsigned flags = CU_EVENT_BLOCKING_SYNC |
                         (timing == Timing::kTimed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
  CUevent event = nullptr;
  ARRAYD_RETURN_IF_ERROR(context_.Call("creating an event", &Driver::EventCreate, &event, flags));
  return OwnedEvent(event, {&context_});
}

void EventPool::Return(OwnedEvent event, Timing timing) {
  const std::lock_guard lock(mutex_);
  std::vector<OwnedEvent>& idle = idle_[static_cast<int>(timing)];
  if (idle.size() < kMaxIdleEvents) idle.push_back(std::move(event));
}

absl::StatusOr<std::shared_ptr<const Event>> Timeline::Record(Timing timing) {
  ARRAYD_RETURN_IF_ERROR(events_.context().Health());
  if (last_ == nullptr || timing == Timing::kTimed) {
    ARRAYD_ASSIGN_OR_RETURN(last_, events_.Record(stream_, timing, progress_));
  }
  return last_;
}

absl::Status Timeline::Finish() {
  const auto ended = Record(Timing::kUntimed);
  if (ended.ok()) return (*ended)->Wait();
  // Synchronising the stream spins, so it is for when no event can be had.
  return events_.context().Call("waiting for a stream", &Driver::StreamSynchronize, stream_);
}

}  // namespace arrayd::kernels::cuda
