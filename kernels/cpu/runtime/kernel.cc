#include "kernels/cpu/runtime/kernel.h"

#include <algorithm>

#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kTaskPicoseconds = 120'000'000;
// A shorter task would take as long to hand to another thread.
constexpr int64_t kMostPartsOfATask = 8;
constexpr int64_t kCacheLinePicoseconds = 600;
constexpr int64_t kStreamingBytes = 16 << 20;

int64_t PicosecondsPerPoint(const Schedule& schedule, const Arguments& arguments) {
  return schedule.picoseconds + kCacheLinePicoseconds * ScatteredOperands(schedule, arguments);
}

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
  const int64_t most = DivideRoundingUp(kTaskPicoseconds, PicosecondsPerPoint(schedule, arguments));
  if (crew.seats() == 1) return most;
  const int64_t each = DivideRoundingUp(PointsOf(arguments), crew.seats());
  return std::max(DivideRoundingUp(each, DivideRoundingUp(each, most)),
                  DivideRoundingUp(most, kMostPartsOfATask));
}

Effort EffortOf(const Schedule& schedule, const Arguments& arguments) {
  return EffortOf(static_cast<double>(PointsOf(arguments)) *
                      static_cast<double>(PicosecondsPerPoint(schedule, arguments)),
                  kTaskPicoseconds);
}

int ScatteredOperands(const Schedule& schedule, const Arguments& arguments) {
  if (schedule.fold || !schedule.positions.empty() || arguments.shape.empty()) return 0;
  int axis = static_cast<int>(arguments.shape.size()) - 1;
  while (axis > 0 && arguments.shape[axis] == 1) --axis;
  const auto is_far = [](int64_t stride) { return model::Magnitude(stride) >= kLineBytes; };
  return std::ranges::count_if(arguments.operands, [&](const Operand& operand) {
    // A transposed one has neighbours along another axis.
    return is_far(operand.strides[axis]) && std::ranges::all_of(operand.strides, [&](int64_t any) {
             return any == 0 || is_far(any);
           });
  });
}

bool StreamsStores(const Schedule& schedule, const Arguments& arguments, int64_t bands) {
  int64_t stored_size = 0;
  for (const Schedule::Port& store : schedule.stores)
    stored_size += schedule.values[store.value].size;
  return stored_size > 0 && PointsOf(arguments) * bands >= kStreamingBytes / stored_size;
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
