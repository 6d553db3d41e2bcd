// The keys at the ranks are found a digit at a time, by passes that only read. A partition is then
// one pass of a radix sort, whose digit is an element's group.
#include <algorithm>

#include "kernels/cuda/routines/radix_sort.h"
#include "kernels/cuda/routines/routine_plan.h"

namespace arrayd::kernels::cuda {

static_assert(kMaxSelectedRanks == model::action::Select::kMaxRanks);

// Rows go in batches, so that many rows need no more scratch memory than a few.
template <>
RoutinePlan PlanOne(const Select& select, LaunchLimits limits) {
  const bool partitions = select.output != Select::Output::kRanked;
  const bool positions = select.output == Select::Output::kPositions;
  const int64_t size = model::SizeOf(select.dtype);
  const int64_t row_words = select.count * (kDigits + 2);
  const int64_t batch = std::clamp<int64_t>(
      kBatchScratchMultiple * limits.scratch_bytes / ((row_words + kDigits) * kWordBytes), 1,
      select.rows);
  const Segments segments = SegmentsOf(batch, select.length);
  ScratchLayout layout;
  const Field state = layout.Add(batch * row_words * kWordBytes);
  const Field group_counts = layout.Add(partitions ? segments.CountBytes(batch) : 0);

  std::vector<std::string> sources;
  if (partitions) sources = RadixSources(select.dtype, /*partitions=*/true);
  const auto clear_kernel = static_cast<int>(sources.size());
  const int count_kernel = clear_kernel + 1;
  const int digit_kernel = clear_kernel + 2;
  const std::string element = Alias("Element", WithoutSign(select.dtype));
  sources.insert(sources.end(), {ClearSource(), SourceOf("select_count", element),
                                 SourceOf("select_digit", element)});

  const auto run = [=](std::byte* scratch, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    for (int64_t row = 0; row < select.rows; row += batch) {
      const int64_t rows = std::min(batch, select.rows - row);
      const int64_t ranks = rows * select.count;
      const Field keys = FieldOf(scratch) + state;
      SelectWork work{.rule = KeyRuleOf(select.dtype, /*descending=*/false),
                      .length = static_cast<Field>(select.length),
                      .segment_length = static_cast<Field>(segments.length),
                      .segments = DividerOf(segments.per_row),
                      .source = FieldOf(select.source) + row * select.length * size,
                      .ranks_per_row = DividerOf(select.count),
                      .ranks = FieldOf(select.ranks) +
                               (select.ranks_for_each_row ? row * select.count * kWordBytes : 0),
                      .ranks_for_each_row = select.ranks_for_each_row,
                      .keys = keys,
                      .places = keys + ranks * kWordBytes,
                      .counts = keys + 2 * ranks * kWordBytes};
      const Tasks counting{rows * segments.per_row,
                           segments.length * CostOf(size, 20 + 10 * select.count), 1};
      const Tasks choosing{ranks, kDigits * CostOf(2 * kWordBytes, 20),
                           kBlockThreads / kWarpThreads};
      ARRAYD_RETURN_IF_ERROR(launcher.InSlices(clear_kernel, ClearWork{.entries = keys},
                                               ClearTasks(rows * row_words)));
      for (int64_t shift = 8 * size - kDigitBits; shift >= 0; shift -= kDigitBits) {
        work.shift = shift;
        if (shift == 0 && !partitions)
          work.target = FieldOf(select.target) + row * select.count * size;
        ARRAYD_RETURN_IF_ERROR(launcher.InSlices(count_kernel, work, counting));
        ARRAYD_RETURN_IF_ERROR(launcher.InSlices(digit_kernel, work, choosing));
        work.ranks = 0;
      }
      if (!partitions) continue;

      const Field target =
          FieldOf(select.target) + row * select.length * (positions ? kWordBytes : size);
      ARRAYD_RETURN_IF_ERROR(
          SortByDigits(launcher, {.rule = work.rule,
                                  .element_bytes = static_cast<int>(size),
                                  .rows = rows,
                                  .length = select.length,
                                  .segments = segments,
                                  .counts = FieldOf(scratch) + group_counts,
                                  .source = {work.source},
                                  .result = positions ? Buffers{0, target} : Buffers{target},
                                  .pivots = keys,
                                  .pivot_count = static_cast<Field>(select.count)}));
    }
    return absl::OkStatus();
  };
  return {std::move(sources), layout.bytes(), run};
}

}  // namespace arrayd::kernels::cuda
