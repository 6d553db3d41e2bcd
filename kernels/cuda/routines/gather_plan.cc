#include "kernels/cuda/routines/move_rows.h"

namespace arrayd::kernels::cuda {

template <>
RoutinePlan PlanOne(const Gather& rows, LaunchLimits limits) {
  return {.sources = {MoveSource(rows.dtype)}, .run = [=](std::byte*, LaunchSink sink) {
            return MoveRows({limits, sink}, rows, {.table = TableOf(rows)}, 0, rows.count);
          }};
}

}  // namespace arrayd::kernels::cuda
