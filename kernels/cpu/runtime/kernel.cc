#include "kernels/cpu/runtime/kernel.h"

#include <algorithm>

#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kTaskPicoseconds = 120'000'000;
// A shorter task would take as long to hand to another thread.
constexpr int64_t kMostPartsOfATask = 8;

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

int64_t PointsPerTask(const Schedule& schedule, const Arguments& arguments, const Crew& crew) {
  const int64_t most = PointsPerTask(schedule);
  if (crew.seats() == 1) return most;
  const int64_t each = DivideRoundingUp(PointsOf(arguments), crew.seats());
  return std::max(DivideRoundingUp(each, DivideRoundingUp(each, most)),
                  DivideRoundingUp(most, kMostPartsOfATask));
}

Effort EffortOf(const Schedule& schedule, const Arguments& arguments) {
  return EffortOf(PointsOf(arguments), PointsPerTask(schedule));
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
