#include "kernels/cuda/program/launch_plan.h"

#include <utility>

namespace arrayd::kernels::cuda {

LaunchLimits LimitsFor(int multiprocessors, int64_t scratch_bytes) {
  // Several times the blocks that run at once, so that the hardware can even out their work; and
  // slices long enough to make the gap between two negligible.
  return {.blocks = int64_t{multiprocessors} * 64,
          .slice_points = int64_t{multiprocessors} << 20,
          .scratch_bytes = scratch_bytes};
}

std::unique_ptr<LaunchPlan> Plan(const Program& program, Arguments arguments, LaunchLimits limits) {
  return (program.fold ? PlanFold : PlanMap)(program, std::move(arguments), limits);
}

}  // namespace arrayd::kernels::cuda
