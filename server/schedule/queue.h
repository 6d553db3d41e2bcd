#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "absl/functional/function_ref.h"
#include "kernels/device.h"
#include "server/memory/block.h"
#include "server/schedule/notifier.h"

namespace arrayd::schedule {

// A stream that orders its work after every conflicting use of the same memory on other streams.
class Queue {
 public:
  struct Readback {
    std::shared_ptr<const std::byte> bytes;
    std::shared_ptr<const kernels::Event> filled;
  };

  // `cancelled` is its session's, and outlives it. Without one, all its work runs.
  explicit Queue(std::unique_ptr<kernels::Stream> stream, uint64_t session = 0,
                 const std::atomic<bool>* cancelled = nullptr);

  memory::StreamId id() const { return id_; }
  kernels::Stream& stream() { return *stream_; }
  bool cancellable() const { return cancelled_ != nullptr; }
  Notifier& notifier() { return notifier_; }

  // Calls `enqueue` between the waits and the fence that its uses of memory need, and gives that
  // fence. All the blocks are pinned.
  absl::StatusOr<memory::Fence> Submit(std::span<memory::Block* const> reads,
                                       std::span<memory::Block* const> writes,
                                       absl::FunctionRef<absl::Status()> enqueue);

  // These two leave a spilled block where it is. The first is for one that nothing has read yet.
  absl::Status CopyToDevice(memory::Block& target, int64_t offset,
                            std::span<const std::byte> source);
  absl::StatusOr<Readback> CopyToHost(memory::Block& source, int64_t offset, int64_t bytes);
  // The same with host memory that the device has pinned, which is in use until the event.
  absl::StatusOr<std::shared_ptr<const kernels::Event>> CopyFromPinned(
      memory::Block& target, int64_t offset, std::span<const std::byte> source);
  absl::StatusOr<std::shared_ptr<const kernels::Event>> CopyToPinned(std::span<std::byte> target,
                                                                     memory::Block& source,
                                                                     int64_t offset);
  // Fills the start of the pinned `target` from a block of another device, spilled or not.
  absl::Status CopyFrom(memory::Block& target, memory::Block& source, int64_t offset,
                        int64_t bytes);

  // Once `cancelled` is set, cuts its work short. Only a write to an exposed block that has already
  // begun runs to its end. Any thread may call it.
  void Cancel();

 private:
  absl::StatusOr<memory::Fence> Enqueue(std::span<memory::Block* const> reads,
                                        std::span<memory::Block* const> writes,
                                        absl::FunctionRef<absl::Status()> enqueue);

  // Has the stream call NoteExposedWrite when it comes to this point.
  absl::Status MarkExposedWrite(bool begins);
  void NoteExposedWrite(bool begins);

  const memory::StreamId id_;
  const uint64_t session_;
  // The stream's own thread uses these until the stream is gone.
  const std::atomic<bool>* const cancelled_;
  std::mutex cancelling_;
  bool writing_exposed_ = false;

  const std::unique_ptr<kernels::Stream> stream_;
  std::shared_ptr<const kernels::Event> last_end_;
  Notifier notifier_;
};

}  // namespace arrayd::schedule
