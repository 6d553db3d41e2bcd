// Nonzero and Compress, which differ only in what they list.
#include "kernels/cuda/routines/routine_launcher.h"
#include "kernels/cuda/routines/routine_plan.h"
#include "kernels/cuda/routines/scan_plan.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;

// Lists `elements`, or without them positions.
RoutinePlan PlanList(const MaskedList& search, const Compress* elements, LaunchLimits limits) {
  constexpr int kSearchKernel = kScanKernel + 1;
  constexpr int kClearKernel = kScanKernel + 2;
  constexpr int64_t kSegmentUnit = 1024;
  constexpr int64_t kMostSegments = 32768;
  const int64_t segment_length =
      RoundUp(DivideRoundingUp(search.length, kMostSegments), kSegmentUnit);
  const int64_t segments = DivideRoundingUp(search.length, segment_length);
  const Field source = elements != nullptr ? FieldOf(elements->source) : 0;
  const Field stride = elements != nullptr ? elements->stride : 0;
  const DType entry = elements != nullptr ? elements->dtype : DType::kInt64;
  const int64_t entry_bytes = model::SizeOf(entry);
  const auto run = [=](std::byte* scratch, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    Tasks tasks{segments, segment_length * CostOf(1, 16), kBlockThreads / kWarpThreads};
    NonzeroWork work{.mask = FieldOf(search.mask),
                     .length = static_cast<Field>(search.length),
                     .segment_length = static_cast<Field>(segment_length),
                     .totals = FieldOf(scratch),
                     .count = static_cast<Field>(search.count),
                     .source = source,
                     .stride = stride};
    ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kSearchKernel, work, tasks));
    if (segments > 1) ARRAYD_RETURN_IF_ERROR(ScanInPlace(launcher, scratch, 1, segments, 1));
    tasks.cost_each += segment_length * CostOf(2 * entry_bytes, 0) /
                       std::max<int64_t>(search.length / search.count, 1);
    work.entries = FieldOf(search.entries);
    ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kSearchKernel, work, tasks));
    const ClearWork rest{.entries = work.entries,
                         .kept = work.totals + (segments - 1) * sizeof(Field)};
    return launcher.InSlices(kClearKernel, rest, ClearTasks(search.count, entry_bytes));
  };
  const std::string listing =
      fmt::format("{} constexpr bool kListsElements = {};", EntryOf(entry), elements != nullptr);
  return {{ScanSource(Fold::kSum, DType::kInt64), SourceOf("nonzero", listing), ClearSource(entry)},
          segments * int64_t{sizeof(Field)},
          run};
}

}  // namespace

template <>
RoutinePlan PlanOne(const Nonzero& nonzero, LaunchLimits limits) {
  return PlanList(nonzero, nullptr, limits);
}

template <>
RoutinePlan PlanOne(const Compress& compress, LaunchLimits limits) {
  return PlanList(compress, &compress, limits);
}

}  // namespace arrayd::kernels::cuda
