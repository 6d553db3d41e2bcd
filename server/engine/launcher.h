#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "server/engine/errands.h"
#include "server/memory/block.h"
#include "server/plan/iteration.h"
#include "server/plan/pipeline.h"
#include "server/plan/planner.h"
#include "server/schedule/queues.h"
#include "server/tenant/tenant.h"

namespace arrayd::engine {

class Recorder;

// Whether memory may be had by moving other arrays to the host.
enum class Spilling : uint8_t { kNo, kYes };

// Gives planned kernels their memory, and queues them.
class Launcher {
 public:
  // Where a kernel's root goes, if not to memory of its own.
  struct Destination {
    memory::Block& block;
    const model::Layout& layout;
  };

  // `allocator` draws on the tenant's memory. `session` is its number, for the log.
  Launcher(memory::Allocator& allocator, tenant::Tenant& tenant, memory::Places& places,
           schedule::Queues& queues, tenant::Counts& counts, uint64_t session);

  // Memory for all of `node`, on its place, to be written on the stream of `origin`. By default it
  // is charged to the node's pool, or else to the session.
  absl::StatusOr<std::shared_ptr<memory::Block>> Allocate(const plan::Node& node,
                                                          plan::Origin origin, Spilling spilling,
                                                          memory::Allocator* payer = nullptr);

  absl::StatusOr<memory::Pins> Pin(memory::Block& block, plan::Origin origin);

  // One kernel, or several that run in bands of `rank` axes; the root's is last. On success what
  // they are to store is stored. On failure nothing has changed.
  absl::Status Launch(std::span<const plan::Stage> stages, int rank, plan::Reason reason,
                      Spilling spilling, const Destination* destination = nullptr);
  const kernels::DeviceInfo& device(int place) const { return places_.pool(place).device().info(); }
  const kernels::BandLimits& band_limits(int place) const { return device(place).bands; }

  // Over stored views. `updates` says that `writes` is part of a buffer, and no new result.
  // Addresses are good only within `describe`, which may be called more than once.
  absl::Status Run(plan::Origin origin, std::span<const plan::View> reads,
                   std::span<const plan::View> writes, bool updates,
                   absl::FunctionRef<kernels::Routine()> describe);

  Errands& errands() { return errands_; }
  // Whether launches are being refused, for no fault of their values.
  bool interrupted() const { return queues_.interrupted(); }

  const memory::Room& room(int place) const { return places_.room(place); }
  // Whether, since the last call, a kernel has failed because its blocks did not all fit at once.
  bool TakeCrowded() { return std::exchange(crowded_, false); }

  // For tests: the allocation after the next `count` fails, and so does each until EndStep.
  void InjectFault(int64_t count) { allocations_to_fault_ = count; }
  void EndStep() { faulting_ = false; }
  int64_t faults_injected() const { return faults_injected_; }

  void LogPlan(int place, std::string_view plan) const;

  // Null unless the session is being profiled.
  Recorder* recorder() const { return recorder_.get(); }
  std::shared_ptr<Recorder> ExchangeRecorder(std::shared_ptr<Recorder> recorder) {
    return std::exchange(recorder_, std::move(recorder));
  }

  int64_t kernels_launched() const { return kernels_launched_; }
  // How many operations the tenant's count of queued ones may lag behind.
  int64_t counting_step() const { return counting_step_; }
  void RetireLaunches() { tenant_.launches().Retire(); }

 private:
  memory::Requester RequesterFor(int stream, int place, Spilling spilling);
  // Has `enqueue` queue its work, with the blocks pinned and scratch memory at hand. When the
  // device runs out of memory, it makes room and tries again.
  absl::StatusOr<memory::Fence> Submit(plan::Origin origin, const Errands::Uses& uses,
                                       Spilling spilling,
                                       absl::FunctionRef<absl::Status(kernels::Stream&)> enqueue);
  void Count(plan::Origin origin, memory::Fence end);

  memory::Allocator& allocator_;
  tenant::Tenant& tenant_;
  memory::Places& places_;
  schedule::Queues& queues_;
  Errands errands_{queues_};
  tenant::Counts& counts_;
  const uint64_t session_;
  const int64_t counting_step_;
  std::shared_ptr<Recorder> recorder_;
  int64_t kernels_launched_ = 0;
  int64_t uncounted_ = 0;
  bool crowded_ = false;
  int64_t allocations_to_fault_ = -1;
  int64_t faults_injected_ = 0;
  bool faulting_ = false;
};

// Waits for the bytes of an upload, if any are due, and gives the node's error.
absl::Status AwaitArrival(plan::Node& node);

}  // namespace arrayd::engine
