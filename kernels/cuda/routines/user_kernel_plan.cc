#include "kernels/cuda/routines/routine_plan.h"

namespace arrayd::kernels::cuda {

template <>
RoutinePlan PlanOne(const UserKernel& /*work*/, LaunchLimits /*limits*/) {
  return {};
}

}  // namespace arrayd::kernels::cuda
