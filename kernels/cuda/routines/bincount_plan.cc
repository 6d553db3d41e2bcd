#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/cuda/routines/radix_sort.h"
#include "kernels/cuda/routines/routine_plan.h"

namespace arrayd::kernels::cuda {
namespace {

RoutinePlan PlanCounts(const Bincount& bincount, LaunchLimits limits) {
  enum Kernel : uint8_t { kClear, kCountBins };
  // Enough indices for a block that clearing and adding up its shared bins is the lesser work.
  const int64_t shared_bins = bincount.bins <= kSharedBins ? bincount.bins : 0;
  const Tasks tasks{.count = bincount.count,
                    .cost_each = CostOf(kWordBytes + (shared_bins > 0 ? 0 : 2 * kSectorBytes), 40),
                    .per_block = 8 * std::max<int64_t>(shared_bins, kBlockThreads)};
  const CountBinsWork work{.indices = FieldOf(bincount.indices),
                           .bins = static_cast<Field>(bincount.bins),
                           .target = FieldOf(bincount.target)};
  const auto run = [=](std::byte*, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    ARRAYD_RETURN_IF_ERROR(
        launcher.InSlices(kClear, ClearWork{.entries = work.target}, ClearTasks(bincount.bins)));
    return launcher.InSlices(kCountBins, work, tasks);
  };
  return {.sources = {ClearSource(), SourceOf("count_bins")}, .run = run};
}

// A stable sort by bin brings each bin's weights together, in an order that timing cannot change.
RoutinePlan PlanWeightedSums(const Bincount& bincount, LaunchLimits limits) {
  enum Kernel : uint8_t { kClear = kAfterRadixKernels, kSumBins };
  const auto bins = static_cast<Field>(bincount.bins);
  const int passes = static_cast<int>(DivideRoundingUp(std::bit_width(bins), kDigitBits));
  const Segments segments = SegmentsOf(1, bincount.count);

  // After the sort, the spare buffers take what the first chunks carry.
  const int64_t spares =
      passes > 1 ? bincount.count : DivideRoundingUp(bincount.count, kWarpThreads);
  ScratchLayout layout;
  const Field counts = layout.Add(segments.CountBytes(1));
  const Buffers result{layout.Add(bincount.count * kWordBytes),
                       layout.Add(bincount.count * kWordBytes)};
  const Buffers spare{layout.Add(spares * kWordBytes), layout.Add(spares * kWordBytes)};

  const auto run = [=](std::byte* scratch, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    const Field base = FieldOf(scratch);
    const Field target = FieldOf(bincount.target);
    Buffers summed{base + result.elements, base + result.cargo};
    Buffers carried{base + spare.elements, base + spare.cargo};
    const RadixSort by_bin{.rule = {.ceiling = bins},
                           .passes = passes,
                           .length = bincount.count,
                           .segments = segments,
                           .counts = base + counts,
                           .source = {FieldOf(bincount.indices), FieldOf(bincount.weights)},
                           .result = summed,
                           .spare = carried};
    ARRAYD_RETURN_IF_ERROR(SortByDigits(launcher, by_bin));
    ARRAYD_RETURN_IF_ERROR(
        launcher.InSlices(kClear, ClearWork{.entries = target}, ClearTasks(bincount.bins)));
    for (int64_t count = bincount.count; count > 0; std::swap(summed, carried)) {
      const int64_t chunks = DivideRoundingUp(count, kWarpThreads);
      const SumBinsWork work{.indices = summed.elements,
                             .weights = summed.cargo,
                             .count = static_cast<Field>(count),
                             .bins = bins,
                             .target = target,
                             .carried_indices = chunks > 1 ? carried.elements : 0,
                             .carried_weights = carried.cargo};
      ARRAYD_RETURN_IF_ERROR(launcher.InSlices(
          kSumBins, work,
          {chunks, kWarpThreads * CostOf(2 * kWordBytes, 80), kBlockThreads / kWarpThreads}));
      count = chunks > 1 ? chunks : 0;
    }
    return absl::OkStatus();
  };
  std::vector<std::string> sources = RadixSources(model::DType::kUInt64);
  sources.insert(sources.end(), {ClearSource(), SourceOf("sum_bins")});
  return {std::move(sources), layout.bytes(), run};
}

}  // namespace

template <>
RoutinePlan PlanOne(const Bincount& bincount, LaunchLimits limits) {
  return bincount.weights == nullptr ? PlanCounts(bincount, limits)
                                     : PlanWeightedSums(bincount, limits);
}

}  // namespace arrayd::kernels::cuda
