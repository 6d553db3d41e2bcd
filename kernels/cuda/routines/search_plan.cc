#include <algorithm>
#include <bit>

#include "kernels/cuda/routines/routine_launcher.h"
#include "kernels/cuda/routines/routine_plan.h"
#include "kernels/cuda/skeleton/sort_parameters.h"

namespace arrayd::kernels::cuda {

namespace {

RoutinePlan PlanSearch(const Search& search, bool finds_bins, LaunchLimits limits) {
  const SearchWork work{.sorted = FieldOf(search.sorted),
                        .length = static_cast<Field>(search.length),
                        .keys = FieldOf(search.keys),
                        .right = search.right,
                        .target = FieldOf(search.target),
                        .finds_bins = finds_bins};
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

}  // namespace

template <>
RoutinePlan PlanOne(const Search& search, LaunchLimits limits) {
  return PlanSearch(search, /*finds_bins=*/false, limits);
}

// A search leaves each element's bin in scratch memory, where they are counted.
template <>
RoutinePlan PlanOne(const Histogram& histogram, LaunchLimits limits) {
  const auto plan_search = [=](std::byte* indices) {
    return PlanSearch({histogram.dtype, /*right=*/true, histogram.edges, histogram.counting.bins,
                       histogram.elements, histogram.counting.count, indices},
                      /*finds_bins=*/true, limits);
  };
  RoutinePlan plan = PlanRoutine(histogram.counting, limits);
  ScratchLayout layout;
  layout.Add(plan.scratch_bytes);
  const Field indices = layout.Add(histogram.counting.count * kWordBytes);
  const auto search_kernel = static_cast<int>(plan.sources.size());
  plan.sources.push_back(plan_search(nullptr).sources[0]);
  plan.scratch_bytes = layout.bytes();
  plan.run = [=](std::byte* scratch, LaunchSink sink) {
    Bincount counting = histogram.counting;
    auto* const bins = std::bit_cast<std::byte*>(FieldOf(scratch) + indices);
    counting.indices = bins;
    ARRAYD_RETURN_IF_ERROR(plan_search(bins).run(nullptr, [&](KernelLaunch launch) {
      launch.variant = search_kernel;
      return sink(launch);
    }));
    return PlanRoutine(counting, limits).run(scratch, sink);
  };
  return plan;
}

}  // namespace arrayd::kernels::cuda
