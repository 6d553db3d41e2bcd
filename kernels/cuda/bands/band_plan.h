#pragma once

#include "kernels/bands.h"
#include "kernels/cuda/routines/routine_plan.h"

namespace arrayd::kernels::cuda {

// The points are those of a tuned fold of one pass. The bytes are half of a multiprocessor's
// registers, and half of a thread's. More instructions would be slow to compile, and leave a
// kernel waiting for its arithmetic and not for memory.
inline constexpr BandLimits kBandLimits = {
    .least_points = kMaxUntunedPoints + 1,
    .row_bytes = 128 << 10,
    .in_registers = RegisterLimits{
        .row_points = int64_t{kMaxRowLanes} * kRunLength, .point_bytes = 32, .instructions = 256}};

// One kernel for bands within those limits, which loads each input once.
RoutinePlan PlanBands(const Bands& bands, LaunchLimits limits);

}  // namespace arrayd::kernels::cuda
