#include <algorithm>
#include <bit>

#include "kernels/cuda/routines/routine_launcher.h"
#include "kernels/cuda/routines/routine_plan.h"
#include "kernels/cuda/skeleton/sort_parameters.h"

namespace arrayd::kernels::cuda {

template <>
RoutinePlan PlanOne(const Search& search, LaunchLimits limits) {
  const SearchWork work{.sorted = FieldOf(search.sorted),
                        .length = static_cast<Field>(search.length),
                        .keys = FieldOf(search.keys),
                        .right = search.right,
                        .target = FieldOf(search.target)};
  // All keys begin with the same few probes, which the nearest cache serves.
  constexpr int64_t kCachedProbes = 11;
  const int64_t probes = std::bit_width(work.length);
  const int64_t bytes = model::SizeOf(search.dtype) + kWordBytes +
                        std::max<int64_t>(probes - kCachedProbes, 0) * kSectorBytes;
  const Tasks tasks{search.count, CostOf(bytes, 20 * probes)};
  const std::string types =
      Alias("Element", search.dtype) + Alias("Compared", model::ArithmeticType(search.dtype));
  return {.sources = {SourceOf("search", types)}, .run = [=](std::byte*, LaunchSink sink) {
            return Launcher{limits, sink}.InSlices(0, work, tasks);
          }};
}

}  // namespace arrayd::kernels::cuda
