#include "kernels/cuda/program/launch_plan.h"

#include <algorithm>
#include <utility>

#include "kernels/cuda/program/space.h"

namespace arrayd::kernels::cuda {

LaunchLimits LimitsFor(int multiprocessors, int64_t scratch_bytes) {
  // Several times the blocks that run at once, so that the hardware can even out their work; and
  // slices of a millisecond, which makes the gap between two negligible.
  return {.multiprocessors = multiprocessors,
          .blocks = int64_t{multiprocessors} * 64,
          .slice_cost = int64_t{multiprocessors} << 30,
          .scratch_bytes = scratch_bytes};
}

int64_t TasksPerSlice(const LaunchLimits& limits, int64_t tasks, int64_t cost_each,
                      int64_t per_block) {
  // A slice that left multiprocessors idle would end no sooner.
  const int64_t most_blocks =
      std::max(limits.slice_cost / cost_each / per_block, limits.multiprocessors);
  const int64_t blocks = DivideRoundingUp(tasks, per_block);
  return DivideRoundingUp(blocks, DivideRoundingUp(blocks, most_blocks)) * per_block;
}

std::chrono::nanoseconds EstimatedTime(const KernelLaunch& launch, const LaunchLimits& limits) {
  const int64_t busy = std::min<int64_t>(launch.blocks, limits.multiprocessors);
  return std::chrono::nanoseconds(launch.cost / busy / 1000);
}

std::unique_ptr<LaunchPlan> Plan(const Program& program, Arguments arguments, LaunchLimits limits) {
  return (program.fold ? PlanFold : PlanMap)(program, std::move(arguments), limits);
}

}  // namespace arrayd::kernels::cuda
