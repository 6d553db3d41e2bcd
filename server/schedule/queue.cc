#include "server/schedule/queue.h"

#include <algorithm>
#include <array>
#include <atomic>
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

class Past final : public kernels::Event {
 public:
  bool Ready() const override { return true; }
  absl::Status Wait() const override { return absl::OkStatus(); }
  absl::StatusOr<std::chrono::nanoseconds> Since(const Event& /*start*/) const override {
    return model::Error(model::ErrorKind::kInternal, "the event is not timed");
  }
};

}  // namespace

Queue::Queue(std::unique_ptr<kernels::Stream> stream) : id_(NextId()), stream_(std::move(stream)) {}

absl::StatusOr<memory::Fence> Queue::Launch(const kernels::Program& program,
                                            kernels::Arguments arguments,
                                            std::span<memory::Block* const> reads,
                                            std::span<memory::Block* const> writes) {
  return Submit(reads, writes, [&] { return stream_->Launch(program, std::move(arguments)); });
}

absl::StatusOr<memory::Fence> Queue::Run(kernels::Routine routine,
                                         std::span<memory::Block* const> reads,
                                         memory::Block& written) {
  return Submit(reads, std::array{&written}, [&] { return stream_->Run(std::move(routine)); });
}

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
  Readback readback;
  const auto copy = [&] {
    ARRAYD_ASSIGN_OR_RETURN(readback.bytes, stream_->CopyToHost(source.data() + offset, bytes));
    return absl::OkStatus();
  };
  ARRAYD_ASSIGN_OR_RETURN(memory::Fence fence, Submit(std::array{&source}, {}, copy));
  readback.filled = std::move(fence.event);
  return readback;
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

bool Queue::StopSharedWrites() {
  const std::lock_guard lock(shared_writes_);
  shared_writes_stopped_ = true;
  return !queuing_shared_write_ && (last_shared_write_ == nullptr || last_shared_write_->Ready());
}

absl::StatusOr<memory::Fence> Queue::Submit(std::span<memory::Block* const> reads,
                                            std::span<memory::Block* const> writes,
                                            absl::FunctionRef<absl::Status()> enqueue) {
  if (std::ranges::none_of(writes, &memory::Block::exposed)) return Enqueue(reads, writes, enqueue);
  std::unique_lock lock(shared_writes_);
  if (shared_writes_stopped_) {
    return model::Error(model::ErrorKind::kConnection, "the session has ended");
  }
  queuing_shared_write_ = true;
  lock.unlock();
  absl::StatusOr<memory::Fence> fence = Enqueue(reads, writes, enqueue);
  lock.lock();
  queuing_shared_write_ = false;
  if (fence.ok()) last_shared_write_ = fence->event;
  return fence;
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
  ARRAYD_RETURN_IF_ERROR(enqueue());
  ARRAYD_ASSIGN_OR_RETURN(auto event, stream_->Record(kernels::Timing::kUntimed));
  memory::Fence fence{id_, std::move(event)};
  for (memory::Block* block : reads) block->NoteRead(fence);
  for (memory::Block* block : writes) block->NoteWrite(fence);
  return fence;
}

}  // namespace arrayd::schedule
