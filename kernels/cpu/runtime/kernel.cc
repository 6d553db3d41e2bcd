#include "kernels/cpu/runtime/kernel.h"

#include <algorithm>

#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kTaskPicoseconds = 120'000'000;

}  // namespace

void Crew::Run(int64_t count, absl::FunctionRef<void(int64_t index)> task) const {
  if (pool != nullptr) return pool->Run({share, cancelled}, count, task, direction);
  for (int64_t index = 0; index < count && !cancelled.load(std::memory_order_relaxed); ++index) {
    task(index);
  }
}

void Crew::RunRanges(int64_t count, int64_t step,
                     absl::FunctionRef<void(int64_t begin, int64_t end)> task) const {
  if (count <= 0) return;
  Run(DivideRoundingUp(count, step),
      [&](int64_t index) { task(index * step, std::min((index + 1) * step, count)); });
}

int64_t PointsPerTask(const Schedule& schedule) {
  return DivideRoundingUp(kTaskPicoseconds, schedule.picoseconds);
}

Effort EffortOf(const Schedule& schedule, const Arguments& arguments) {
  const int rank = static_cast<int>(arguments.shape.size());
  return EffortOf(Product(arguments.shape, {0, rank}), PointsPerTask(schedule));
}

void RunKernel(const Schedule& schedule, Arguments& arguments, const Crew& crew) {
  if (arguments.shape.size() > 1) CollapseAxes(arguments);
  if (schedule.fold) {
    RunFold(schedule, arguments, crew);
  } else {
    RunElementwise(schedule, arguments, crew);
  }
}

}  // namespace arrayd::kernels::cpu
