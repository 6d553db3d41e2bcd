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

  // These two need all their blocks pinned, and give the end of the work.
  absl::StatusOr<memory::Fence> Launch(const kernels::Program& program,
                                       kernels::Arguments arguments,
                                       std::span<memory::Block* const> reads,
                                       std::span<memory::Block* const> writes);
  absl::StatusOr<memory::Fence> Run(kernels::Routine routine, std::span<memory::Block* const> reads,
                                    memory::Block& written);

  // These two leave a spilled block where it is. The first is for one that nothing has read yet.
  absl::Status CopyToDevice(memory::Block& target, int64_t offset,
                            std::span<const std::byte> source);
  absl::StatusOr<Readback> CopyToHost(memory::Block& source, int64_t offset, int64_t bytes);
  // Fills the start of the pinned `target` from a block of another device, spilled or not.
  absl::Status CopyFrom(memory::Block& target, memory::Block& source, int64_t offset,
                        int64_t bytes);

  // Refuses any further write to an exposed block, and says whether those so far have ended. Any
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

  const memory::StreamId id_;
  const std::unique_ptr<kernels::Stream> stream_;
  Notifier notifier_;

  std::mutex shared_writes_;
  bool shared_writes_stopped_ = false;
  bool queuing_shared_write_ = false;
  std::shared_ptr<const kernels::Event> last_shared_write_;
};

}  // namespace arrayd::schedule
