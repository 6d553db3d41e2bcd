#pragma once

#include <memory>
#include <span>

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

  absl::Status CopyToDevice(memory::Block& target, std::span<const std::byte> source);
  absl::StatusOr<Readback> CopyToHost(memory::Block& source, int64_t offset, int64_t bytes);

 private:
  absl::Status ComeAfter(std::span<const memory::Fence> fences);
  absl::Status BeforeRead(const memory::Block& block) {
    return ComeAfter({&block.last_write(), 1});
  }
  absl::Status BeforeWrite(const memory::Block& block) { return ComeAfter(block.uses()); }
  absl::StatusOr<memory::Fence> Mark();

  const memory::StreamId id_;
  const std::unique_ptr<kernels::Stream> stream_;
  Notifier notifier_;
};

}  // namespace arrayd::schedule
