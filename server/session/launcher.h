#pragma once

#include <cstdint>
#include <memory>

#include "server/memory/block.h"
#include "server/plan/iteration.h"
#include "server/plan/planner.h"
#include "server/schedule/queues.h"
#include "server/session/resources.h"

namespace arrayd::session {

// Gives planned kernels their memory, and queues them.
class Launcher {
 public:
  // Where a kernel's root goes, over the root's axes.
  struct Destination {
    memory::Block& block;
    int64_t offset;
    const model::Dims& strides;
  };

  // `allocator` draws on the places of `resources`.
  Launcher(memory::Allocator& allocator, Resources& resources, schedule::Queues& queues)
      : allocator_(allocator), resources_(resources), queues_(queues) {}

  // Memory for all of `node`, on its place, to be written on the stream of `origin`.
  absl::StatusOr<std::shared_ptr<memory::Block>> Allocate(const plan::Node& node,
                                                          plan::Origin origin);

  // On success the kernel's other outputs are stored; on failure nothing has been written.
  absl::Status Launch(const plan::Task& root, const plan::Kernel& kernel,
                      const plan::Iteration& iteration, Destination destination);

  absl::Status Run(plan::Origin origin, const kernels::Routine& routine,
                   std::span<memory::Block* const> reads, memory::Block& written);

  int64_t kernels_launched() const { return kernels_launched_; }

 private:
  bool FreeSpareFor(const plan::Node& node);

  memory::Allocator& allocator_;
  Resources& resources_;
  schedule::Queues& queues_;
  int64_t kernels_launched_ = 0;
};

// Waits for the bytes of an upload, if any are due, and gives the node's error.
absl::Status AwaitArrival(plan::Node& node);

}  // namespace arrayd::session
