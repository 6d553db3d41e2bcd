#include <algorithm>
#include <bit>

#include "kernels/cuda/routines/radix_sort.h"
#include "kernels/cuda/routines/routine_plan.h"

namespace arrayd::kernels::cuda {
namespace {

RoutinePlan PlanShortRows(const Sort& sort, LaunchLimits limits) {
  const int64_t points = sort.rows * sort.length;
  const int64_t tile_points = kSortTile / sort.length * sort.length;
  const ShortSortWork work{.rule = KeyRuleOf(sort.dtype, sort.descending),
                           .source = FieldOf(sort.source),
                           .target = FieldOf(sort.target),
                           .positions = sort.positions,
                           .length = static_cast<Field>(sort.length),
                           .tile_points = static_cast<Field>(tile_points),
                           .points = static_cast<Field>(points)};
  const int64_t size = model::SizeOf(sort.dtype);
  const int64_t merges = std::bit_width(work.length);
  const Tasks tasks{DivideRoundingUp(points, tile_points),
                    kSortTile * CostOf(size + kWordBytes, merges * (40 + 4 * size)), 1};
  return {.sources = {SourceOf("sort_short_rows", Alias("Element", WithoutSign(sort.dtype)))},
          .run = [=](std::byte*, LaunchSink sink) {
            return Launcher{limits, sink}.InSlices(0, work, tasks);
          }};
}

// Rows go in batches, so that many rows need no more scratch memory than a few.
RoutinePlan PlanLongRows(const Sort& sort, LaunchLimits limits) {
  const int64_t size = model::SizeOf(sort.dtype);
  const int passes = static_cast<int>(8 * size / kDigitBits);
  const int64_t row_bytes = sort.length * (sort.positions ? 2 * size + kWordBytes : size);
  const int64_t batch =
      std::clamp<int64_t>(kBatchScratchMultiple * limits.scratch_bytes / row_bytes, 1, sort.rows);
  const Segments segments = SegmentsOf(batch, sort.length);

  // The target is one of the two buffers of whatever it takes. A lone pass needs no other.
  const int64_t buffered = passes > 1 ? batch * sort.length : 0;
  ScratchLayout layout;
  const Field counts = layout.Add(segments.CountBytes(batch));
  const Field spare_elements = layout.Add(buffered * size);
  const Field other_elements = layout.Add(sort.positions ? buffered * size : 0);
  const Field spare_positions = layout.Add(sort.positions ? buffered * kWordBytes : 0);

  const auto run = [=](std::byte* scratch, LaunchSink sink) {
    const Field base = FieldOf(scratch);
    for (int64_t row = 0; row < sort.rows; row += batch) {
      const int64_t first = row * sort.length;
      const Field target = FieldOf(sort.target) + first * (sort.positions ? kWordBytes : size);
      const RadixSort rows{
          .rule = KeyRuleOf(sort.dtype, sort.descending),
          .element_bytes = static_cast<int>(size),
          .passes = passes,
          .rows = std::min(batch, sort.rows - row),
          .length = sort.length,
          .segments = segments,
          .counts = base + counts,
          .source = {FieldOf(sort.source) + first * size},
          .result = sort.positions ? Buffers{base + other_elements, target} : Buffers{target},
          .spare = {base + spare_elements, sort.positions ? base + spare_positions : 0},
          .wants_only_cargo = sort.positions};
      ARRAYD_RETURN_IF_ERROR(SortByDigits({limits, sink}, rows));
    }
    return absl::OkStatus();
  };
  return {RadixSources(sort.dtype), layout.bytes(), run};
}

}  // namespace

template <>
RoutinePlan PlanOne(const Sort& sort, LaunchLimits limits) {
  return sort.length <= kSortTile ? PlanShortRows(sort, limits) : PlanLongRows(sort, limits);
}

}  // namespace arrayd::kernels::cuda
