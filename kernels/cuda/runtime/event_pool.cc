#include "kernels/cuda/runtime/event_pool.h"

#include <utility>

#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

constexpr size_t kMaxIdleEvents = 4096;

}  // namespace

class EventPool::PooledEvent final : public Event {
 public:
  PooledEvent(EventPool& pool, OwnedEvent event, Timing timing)
      : pool_(pool), event_(std::move(event)), timing_(timing) {}

  // Even a pending handle may be recorded again: a stream waits for the record that was the latest
  // when it was told to.
  ~PooledEvent() override { pool_.Return(std::move(event_), timing_); }

  CUevent handle() const { return event_.get(); }

  bool Ready() const override { return pool_.context_.HasEnded(handle()); }

  absl::Status Wait() const override {
    return pool_.context_.Call("waiting for an event", &Driver::EventSynchronize, handle());
  }

  absl::StatusOr<std::chrono::nanoseconds> Since(const Event& start) const override {
    float milliseconds = 0;
    ARRAYD_RETURN_IF_ERROR(pool_.context_.Call("timing events", &Driver::EventElapsedTime,
                                               &milliseconds, HandleOf(start), handle()));
    return std::chrono::round<std::chrono::nanoseconds>(
        std::chrono::duration<double, std::milli>(milliseconds));
  }

 private:
  EventPool& pool_;
  OwnedEvent event_;
  Timing timing_;
};

absl::StatusOr<std::shared_ptr<const Event>> EventPool::Record(CUstream stream, Timing timing) {
  ARRAYD_ASSIGN_OR_RETURN(OwnedEvent event, Take(timing));
  ARRAYD_RETURN_IF_ERROR(
      context_.Call("recording an event", &Driver::EventRecord, event.get(), stream));
  return std::make_shared<const PooledEvent>(*this, std::move(event), timing);
}

absl::Status EventPool::Finish(CUstream stream) {
  const auto ended = Record(stream, Timing::kUntimed);
  if (ended.ok()) return (*ended)->Wait();
  // Synchronising the stream spins, so it is for when no event can be had.
  return context_.Call("waiting for a stream", &Driver::StreamSynchronize, stream);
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

}  // namespace arrayd::kernels::cuda
