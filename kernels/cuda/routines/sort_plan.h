#pragma once

#include "kernels/cuda/routines/routine_plan.h"

// The routines that sort, or that rest on sorted data.
namespace arrayd::kernels::cuda {

RoutinePlan PlanOne(const Sort& sort, LaunchLimits limits);
RoutinePlan PlanOne(const Search& search, LaunchLimits limits);
RoutinePlan PlanOne(const Bincount& bincount, LaunchLimits limits);

}  // namespace arrayd::kernels::cuda
