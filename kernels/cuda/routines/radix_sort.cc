#include "kernels/cuda/routines/radix_sort.h"

#include <algorithm>
#include <bit>

namespace arrayd::kernels::cuda {

KeyRule KeyRuleOf(model::DType dtype, bool descending) {
  const Field sign = IsSigned(dtype) ? Field{1} << (8 * model::SizeOf(dtype) - 1) : 0;
  return {.ceiling = ~Field{0}, .flip = descending ? ~sign : sign};
}

std::vector<std::string> RadixSources(model::DType dtype, bool partitions) {
  const std::string element = fmt::format("{} constexpr bool kPartitions = {};",
                                          Alias("Element", WithoutSign(dtype)), partitions);
  return {ScanSource(Fold::kSum, model::DType::kInt64), SourceOf("radix_count", element),
          SourceOf("radix_scatter", element)};
}

Segments SegmentsOf(int64_t rows, int64_t length) {
  // More segments keep more blocks busy, and give the scan more to do.
  constexpr int64_t kWantedTasks = 1024;
  // So that a slice has several for each multiprocessor.
  constexpr int64_t kLongest = int64_t{64} * kSortTile;
  const int64_t even_share = DivideRoundingUp(length, DivideRoundingUp(kWantedTasks, rows));
  const int64_t segment_length = std::min(RoundUp(even_share, kSortTile), kLongest);
  return {segment_length, DivideRoundingUp(length, segment_length)};
}

absl::Status SortByDigits(const Launcher& launcher, const RadixSort& sort) {
  const int64_t segments = sort.rows * sort.segments.per_row;
  const int64_t moved_bytes = sort.element_bytes + (sort.result.cargo != 0 ? kWordBytes : 0);
  const auto comparing = static_cast<int64_t>(10 * sort.pivot_count);
  const Tasks counting{segments, sort.segments.length * CostOf(sort.element_bytes, 30 + comparing),
                       1};
  const Tasks scattering{segments,
                         sort.segments.length * CostOf(2 * moved_bytes, 120 + 2 * comparing), 1};
  Buffers from = sort.source;
  for (int pass = 0; pass < sort.passes; ++pass) {
    const int later_passes = sort.passes - 1 - pass;
    const Buffers to = later_passes % 2 == 0 ? sort.result : sort.spare;
    const RadixWork work{.rule = sort.rule,
                         .shift = static_cast<Field>(pass) * kDigitBits,
                         .length = static_cast<Field>(sort.length),
                         .segment_length = static_cast<Field>(sort.segments.length),
                         .segments = DividerOf(sort.segments.per_row),
                         .counts = sort.counts,
                         .source = from.elements,
                         .target = later_passes == 0 && sort.wants_only_cargo ? 0 : to.elements,
                         .cargo_source = from.cargo,
                         .cargo_target = to.cargo,
                         .pivots = sort.pivots,
                         .pivot_count = sort.pivot_count};
    ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kCountDigits, work, counting));
    if (sort.segments.per_row > 1) {
      ARRAYD_RETURN_IF_ERROR(ScanInPlace(launcher, std::bit_cast<std::byte*>(sort.counts),
                                         sort.rows * kDigits, sort.segments.per_row, 1));
    }
    ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kScatterDigits, work, scattering));
    from = to;
  }
  return absl::OkStatus();
}

}  // namespace arrayd::kernels::cuda
