#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "server/memory/block.h"
#include "server/plan/iteration.h"
#include "server/plan/pipeline.h"
#include "server/plan/planner.h"
#include "server/schedule/queues.h"
#include "server/tenant/tenant.h"

namespace arrayd::session {

// Whether memory may be had by moving other arrays to the host.
enum class Spilling : uint8_t { kNo, kYes };

// Gives planned kernels their memory, and queues them.
class Launcher {
 public:
  // Where a kernel's root goes, over the root's axes.
  struct Destination {
    memory::Block& block;
    int64_t offset;
    const model::Dims& strides;
  };

  // `allocator` draws on the tenant's memory. `session` is its number, for the log.
  Launcher(memory::Allocator& allocator, tenant::Tenant& tenant, memory::Places& places,
           schedule::Queues& queues, tenant::Counts& counts, uint64_t session);

  // Memory for all of `node`, on its place, to be written on the stream of `origin`.
  absl::StatusOr<std::shared_ptr<memory::Block>> Allocate(const plan::Node& node,
                                                          plan::Origin origin, Spilling spilling);
  absl::StatusOr<memory::Pins> Pin(memory::Block& block, plan::Origin origin);
  absl::Status MakeMappable(memory::Block& published, plan::Origin origin);

  // On success the kernel's other outputs are stored; on failure nothing has been written.
  absl::Status Launch(const plan::Task& root, const plan::Kernel& kernel,
                      const plan::Iteration& iteration, Destination destination, Spilling spilling);

  // On success the stages that are to be stored are; on failure nothing has changed.
  absl::Status Launch(const plan::Pipeline& pipeline, plan::Reason reason, Spilling spilling);
  bool runs_bands(int place) const { return places_.pool(place).device().info().runs_bands; }

  // Addresses are good only within `describe`, which may be called more than once.
  absl::Status Run(plan::Origin origin, std::span<memory::Block* const> reads,
                   memory::Block& written, absl::FunctionRef<kernels::Routine()> describe);

  const memory::Room& room(int place) const { return places_.room(place); }
  // Whether, since the last call, a kernel has failed because its blocks did not all fit at once.
  bool TakeCrowded() { return std::exchange(crowded_, false); }

  int64_t kernels_launched() const { return kernels_launched_; }
  // How many operations the tenant's count of queued ones may lag behind.
  int64_t counting_step() const { return counting_step_; }
  void RetireLaunches() { tenant_.launches().Retire(); }

 private:
  memory::Requester RequesterFor(int stream, int place, Spilling spilling);
  absl::StatusOr<memory::Fence> Enqueue(const plan::Task& root, const plan::Kernel& kernel,
                                        const plan::Iteration& iteration, Destination destination,
                                        std::span<memory::Block* const> blocks, Spilling spilling);
  void Count(plan::Origin origin, memory::Fence end);
  void LogPlan(int place, std::string_view plan) const;

  memory::Allocator& allocator_;
  tenant::Tenant& tenant_;
  memory::Places& places_;
  schedule::Queues& queues_;
  tenant::Counts& counts_;
  const uint64_t session_;
  const int64_t counting_step_;
  int64_t kernels_launched_ = 0;
  int64_t uncounted_ = 0;
  bool crowded_ = false;
};

// Waits for the bytes of an upload, if any are due, and gives the node's error.
absl::Status AwaitArrival(plan::Node& node);

}  // namespace arrayd::session
