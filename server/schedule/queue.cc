#include "server/schedule/queue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <optional>
#include <utility>

#include "proto/model/error.h"
#include "server/memory/room.h"

namespace arrayd::schedule {
namespace {

memory::StreamId NextId() {
  static std::atomic<memory::StreamId> last = 0;
  return ++last;
}

class Untimed : public kernels::Event {
 public:
  absl::StatusOr<std::chrono::nanoseconds> Since(const Event& /*start*/) const override {
    return model::Error(model::ErrorKind::kInternal, "the event is not timed");
  }
};

class Past final : public Untimed {
 public:
  bool Ready() const override { return true; }
  absl::Status Wait() const override { return absl::OkStatus(); }
};

// A stream that awaits this calls `reached` at the last moment at which it could still skip what
// follows: on the CPU once `earlier` has passed, and on a GPU at once.
class Checkpoint final : public Untimed {
 public:
  Checkpoint(std::shared_ptr<const Event> earlier, std::function<void()> reached)
      : earlier_(std::move(earlier)), reached_(std::move(reached)) {}

  bool Ready() const override { return earlier_->Ready(); }
  absl::Status Wait() const override {
    reached_();
    return absl::OkStatus();
  }

 private:
  std::shared_ptr<const Event> earlier_;
  std::function<void()> reached_;
};

}  // namespace

Queue::Queue(std::unique_ptr<kernels::Stream> stream, uint64_t session,
             const std::atomic<bool>* cancelled)
    : id_(NextId()),
      session_(session),
      cancelled_(cancelled),
      stream_(std::move(stream)),
      // A transfer's thread has only its copies to wait for. A session's must go on reading.
      notifier_(session != 0 ? Notifier::WithoutThread::kCallBackWithError
                             : Notifier::WithoutThread::kWaitHere) {}

absl::Status Queue::CopyToDevice(memory::Block& target, int64_t offset,
                                 std::span<const std::byte> source) {
  const memory::Pins held = target.room().Hold(target);
  if (target.spilled() != nullptr) {
    std::ranges::copy(source, target.spilled().get() + offset);
    return absl::OkStatus();
  }
  return Submit({}, std::array{&target},
                [&] { return stream_->CopyToDevice(target.data() + offset, source); })
      .status();
}

absl::StatusOr<Queue::Readback> Queue::CopyToHost(memory::Block& source, int64_t offset,
                                                  int64_t bytes) {
  const memory::Pins held = source.room().Hold(source);
  if (const std::shared_ptr<std::byte>& spilled = source.spilled()) {
    return Readback{{spilled, spilled.get() + offset}, std::make_shared<const Past>()};
  }
  if (last_end_ != nullptr && !source.exposed() && source.last_write().event == last_end_) {
    if (auto mirrored = stream_->MirroredResult(source.data() + offset, bytes)) {
      return Readback{std::move(mirrored), last_end_};
    }
  }
  Readback readback;
  const auto copy = [&] {
    ARRAYD_ASSIGN_OR_RETURN(readback.bytes, stream_->CopyToHost(source.data() + offset, bytes));
    return absl::OkStatus();
  };
  ARRAYD_ASSIGN_OR_RETURN(memory::Fence fence, Submit(std::array{&source}, {}, copy));
  readback.filled = std::move(fence.event);
  return readback;
}

absl::StatusOr<std::shared_ptr<const kernels::Event>> Queue::CopyFromPinned(
    memory::Block& target, int64_t offset, std::span<const std::byte> source) {
  const memory::Pins held = target.room().Hold(target);
  if (target.spilled() != nullptr) {
    std::ranges::copy(source, target.spilled().get() + offset);
    return std::make_shared<const Past>();
  }
  const auto copy = [&] { return stream_->CopyFromPinned(target.data() + offset, source); };
  ARRAYD_ASSIGN_OR_RETURN(memory::Fence fence, Submit({}, std::array{&target}, copy));
  return std::move(fence.event);
}

absl::StatusOr<std::shared_ptr<const kernels::Event>> Queue::CopyToPinned(
    std::span<std::byte> target, memory::Block& source, int64_t offset) {
  const memory::Pins held = source.room().Hold(source);
  if (source.spilled() != nullptr) {
    std::copy_n(source.spilled().get() + offset, target.size(), target.data());
    return std::make_shared<const Past>();
  }
  const auto copy = [&] { return stream_->CopyToPinned(target, source.data() + offset); };
  ARRAYD_ASSIGN_OR_RETURN(memory::Fence fence, Submit(std::array{&source}, {}, copy));
  return std::move(fence.event);
}

absl::Status Queue::CopyFrom(memory::Block& target, memory::Block& source, int64_t offset,
                             int64_t bytes) {
  std::optional<memory::Pins> held = source.room().Hold(source);
  if (const std::shared_ptr<std::byte> spilled = source.spilled()) {
    // The copy may wait for the stream, and must not keep the block from coming back meanwhile.
    held.reset();
    const std::span<const std::byte> part(spilled.get() + offset, bytes);
    return Submit({}, std::array{&target},
                  [&] { return stream_->CopyToDevice(target.data(), part); })
        .status();
  }
  const auto copy = [&] {
    return stream_->CopyFrom(target.data(), source.device(), source.data() + offset, bytes);
  };
  return Submit(std::array{&source}, std::array{&target}, copy).status();
}

void Queue::Cancel() {
  if (cancelled_ == nullptr) return;
  const std::lock_guard lock(cancelling_);
  if (!writing_exposed_) stream_->Cancel();
}

absl::StatusOr<memory::Fence> Queue::Submit(std::span<memory::Block* const> reads,
                                            std::span<memory::Block* const> writes,
                                            absl::FunctionRef<absl::Status()> enqueue) {
  if (cancelled_ == nullptr || std::ranges::none_of(writes, &memory::Block::exposed)) {
    return Enqueue(reads, writes, enqueue);
  }
  return Enqueue(reads, writes, [&] {
    ARRAYD_RETURN_IF_ERROR(MarkExposedWrite(/*begins=*/true));
    absl::Status status = enqueue();
    status.Update(MarkExposedWrite(/*begins=*/false));
    return status;
  });
}

absl::Status Queue::MarkExposedWrite(bool begins) {
  const auto note = [this, begins] { NoteExposedWrite(begins); };
  absl::StatusOr<std::shared_ptr<const kernels::Event>> earlier =
      stream_->Record(kernels::Timing::kUntimed);
  if (earlier.ok()) return stream_->Await(std::make_shared<Checkpoint>(*std::move(earlier), note));
  NoteExposedWrite(/*begins=*/false);
  return earlier.status();
}

// A kernel that is cut short leaves another tenant's bytes in its result. None is before the
// session is cancelled, so a write that begins until then has sound operands.
void Queue::NoteExposedWrite(bool begins) {
  const std::lock_guard lock(cancelling_);
  const bool cancelled = *cancelled_;
  writing_exposed_ = begins && !cancelled;
  if (cancelled) stream_->Cancel();
}

absl::StatusOr<memory::Fence> Queue::Enqueue(std::span<memory::Block* const> reads,
                                             std::span<memory::Block* const> writes,
                                             absl::FunctionRef<absl::Status()> enqueue) {
  memory::Fences conflicts;
  for (const memory::Block* block : reads) block->AddConflicts(id_, /*writing=*/false, conflicts);
  for (const memory::Block* block : writes) block->AddConflicts(id_, /*writing=*/true, conflicts);
  for (const memory::Fence& conflict : conflicts) {
    if (!conflict.event->Ready()) ARRAYD_RETURN_IF_ERROR(stream_->Await(conflict.event));
  }
  // Work that failed may have been queued in part, so it needs its fence too.
  last_end_ = nullptr;
  const absl::Status queued = enqueue();
  absl::StatusOr<std::shared_ptr<const kernels::Event>> event =
      stream_->Record(kernels::Timing::kUntimed);
  if (!event.ok()) return queued.ok() ? event.status() : queued;
  last_end_ = *event;
  memory::Fence fence{id_, *std::move(event), session_};
  for (memory::Block* block : reads) block->NoteRead(fence);
  for (memory::Block* block : writes) block->NoteWrite(fence);
  ARRAYD_RETURN_IF_ERROR(queued);
  return fence;
}

}  // namespace arrayd::schedule
