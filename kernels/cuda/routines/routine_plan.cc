#include "kernels/cuda/routines/routine_plan.h"

#include <variant>

namespace arrayd::kernels::cuda {

RoutinePlan PlanRoutine(const Routine& routine, LaunchLimits limits) {
  return std::visit([&](const auto& one) { return PlanOne(one, limits); }, routine);
}

}  // namespace arrayd::kernels::cuda
