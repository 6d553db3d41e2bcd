#pragma once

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

  explicit Queue(std::unique_ptr<kernels::Stream> stream);

  memory::StreamId id() const { return id_; }
  kernels::Stream& stream() { return *stream_; }
  Notifier& notifier() { return notifier_; }

  absl::Status Launch(const kernels::Program& program, kernels::Arguments arguments,
                      std::span<memory::Block* const> reads,
                      std::span<memory::Block* const> writes);

  absl::Status Run(kernels::Routine routine, std::span<memory::Block* const> reads,
                   memory::Block& written);

  absl::Status CopyToDevice(memory::Block& target, std::span<const std::byte> source);
  absl::StatusOr<Readback> CopyToHost(memory::Block& source, int64_t offset, int64_t bytes);
  // Fills the start of `target` from a block of another device.
  absl::Status CopyFrom(memory::Block& target, memory::Block& source, int64_t offset,
                        int64_t bytes);

  // Refuses any further write to shared memory, and says whether those so far have ended. Any
  // thread may call it.
  bool StopSharedWrites();

 private:
  // Calls `enqueue` between the waits and the fence that its uses of memory need.
  absl::StatusOr<memory::Fence> Submit(std::span<memory::Block* const> reads,
                                       std::span<memory::Block* const> writes,
                                       absl::FunctionRef<absl::Status()> enqueue);
  absl::StatusOr<memory::Fence> Enqueue(std::span<memory::Block* const> reads,
                                        std::span<memory::Block* const> writes,
                                        absl::FunctionRef<absl::Status()> enqueue);
  absl::Status ComeAfter(std::span<const memory::Fence> fences);

  const memory::StreamId id_;
  const std::unique_ptr<kernels::Stream> stream_;
  Notifier notifier_;

  std::mutex shared_writes_;
  bool shared_writes_stopped_ = false;
  bool queuing_shared_write_ = false;
  std::shared_ptr<const kernels::Event> last_shared_write_;
};

}  // namespace arrayd::schedule
