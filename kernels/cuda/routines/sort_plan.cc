#include "kernels/cuda/routines/sort_plan.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/cuda/routines/routine_launcher.h"
#include "kernels/cuda/routines/scan_plan.h"
#include "kernels/cuda/skeleton/sort_parameters.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;

constexpr int64_t kWordBytes = sizeof(Field);
constexpr Field kAllBits = ~Field{0};

// Lays out the parts of a routine's scratch memory.
class ScratchLayout {
 public:
  // Returns the part's offset.
  Field Add(int64_t bytes) {
    constexpr int64_t kAlignment = 256;
    return std::exchange(bytes_, bytes > 0 ? RoundUp(bytes_ + bytes, kAlignment) : bytes_);
  }

  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

bool IsSigned(DType dtype) { return model::KindOf(dtype) == model::Kind::kSigned; }

std::string SortSource(std::string_view skeleton, DType dtype) {
  return SourceOf(skeleton,
                  Alias("Element", IsSigned(dtype) ? UnsignedOfSize(model::SizeOf(dtype)) : dtype));
}

KeyRule KeyRuleOf(const Sort& sort) {
  const Field sign = IsSigned(sort.dtype) ? Field{1} << (8 * model::SizeOf(sort.dtype) - 1) : 0;
  return {.ceiling = kAllBits, .flip = sort.descending ? ~sign : sign};
}

// The radix sort. Each pass counts a digit in every segment, takes running sums of the counts, and
// scatters, so no block ever waits for another.

enum RadixKernel : uint8_t { kCountDigits = kScanKernel + 1, kScatterDigits, kAfterRadixKernels };

std::vector<std::string> RadixSources(DType dtype) {
  return {ScanSource(Fold::kSum, DType::kInt64), SortSource("radix_count", dtype),
          SortSource("radix_scatter", dtype)};
}

struct Segments {
  int64_t length = 0;
  int64_t per_row = 0;

  int64_t CountBytes(int64_t rows) const { return rows * per_row * kDigits * kWordBytes; }
};

Segments SegmentsOf(int64_t rows, int64_t length) {
  // More segments keep more blocks busy, and give the scan more to do.
  constexpr int64_t kWantedTasks = 1024;
  // So that a slice has several for each multiprocessor.
  constexpr int64_t kLongest = int64_t{64} * kSortTile;
  const int64_t even_share = DivideRoundingUp(length, DivideRoundingUp(kWantedTasks, rows));
  const int64_t segment_length = std::min(RoundUp(even_share, kSortTile), kLongest);
  return {segment_length, DivideRoundingUp(length, segment_length)};
}

// The addresses of elements and of their cargo, as RadixWork takes them.
struct Buffers {
  Field elements = 0;
  Field cargo = 0;
};

struct RadixSort {
  KeyRule rule;
  int passes = 1;
  int64_t rows = 1;
  int64_t length = 1;
  Segments segments;
  Field counts = 0;
  Buffers source;
  // Passes write to these two in turn, ending with `result`.
  Buffers result;
  Buffers spare;
  bool wants_only_cargo = false;
};

absl::Status SortByDigits(const Launcher& launcher, const RadixSort& sort) {
  const Tasks tasks{sort.rows * sort.segments.per_row, sort.segments.length, 1};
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
                         .cargo_target = to.cargo};
    ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kCountDigits, work, tasks));
    if (sort.segments.per_row > 1) {
      ARRAYD_RETURN_IF_ERROR(ScanInPlace(launcher, std::bit_cast<std::byte*>(sort.counts),
                                         sort.rows, sort.segments.per_row, kDigits));
    }
    ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kScatterDigits, work, tasks));
    from = to;
  }
  return absl::OkStatus();
}

// Sort.

RoutinePlan PlanShortRows(const Sort& sort, LaunchLimits limits) {
  const int64_t points = sort.rows * sort.length;
  const int64_t tile_points = kSortTile / sort.length * sort.length;
  const ShortSortWork work{.rule = KeyRuleOf(sort),
                           .source = FieldOf(sort.source),
                           .target = FieldOf(sort.target),
                           .positions = sort.positions,
                           .length = static_cast<Field>(sort.length),
                           .tile_points = static_cast<Field>(tile_points),
                           .points = static_cast<Field>(points)};
  const Tasks tasks{DivideRoundingUp(points, tile_points), tile_points, 1};
  return {.sources = {SortSource("sort_short_rows", sort.dtype)},
          .run = [=](std::byte*, LaunchSink sink) {
            return Launcher{limits, sink}.InSlices(0, work, tasks);
          }};
}

// Rows go in batches, so that many rows need no more scratch memory than a few.
RoutinePlan PlanLongRows(const Sort& sort, LaunchLimits limits) {
  // A batch that fits in a stream's own scratch memory would leave much of a large GPU idle.
  constexpr int64_t kScratchMultiple = 16;
  const int64_t size = model::SizeOf(sort.dtype);
  const int passes = static_cast<int>(8 * size / kDigitBits);
  const int64_t row_bytes = sort.length * (sort.positions ? 2 * size + kWordBytes : size);
  const int64_t batch =
      std::clamp<int64_t>(kScratchMultiple * limits.scratch_bytes / row_bytes, 1, sort.rows);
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
          .rule = KeyRuleOf(sort),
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

// Bincount.

RoutinePlan PlanCounts(const Bincount& bincount, LaunchLimits limits) {
  enum Kernel : uint8_t { kClear, kCountBins };
  // Enough indices for a block that clearing and adding up its shared bins is the lesser work.
  const int64_t shared_bins = bincount.bins <= kSharedBins ? bincount.bins : 0;
  const Tasks tasks{.count = bincount.count,
                    .per_block = 8 * std::max<int64_t>(shared_bins, kBlockThreads)};
  const CountBinsWork work{.indices = FieldOf(bincount.indices),
                           .bins = static_cast<Field>(bincount.bins),
                           .target = FieldOf(bincount.target)};
  const auto run = [=](std::byte*, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    ARRAYD_RETURN_IF_ERROR(
        launcher.InSlices(kClear, ClearWork{.entries = work.target}, {.count = bincount.bins}));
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
        launcher.InSlices(kClear, ClearWork{.entries = target}, {.count = bincount.bins}));
    for (int64_t count = bincount.count; count > 0; std::swap(summed, carried)) {
      const int64_t chunks = DivideRoundingUp(count, kWarpThreads);
      const SumBinsWork work{.indices = summed.elements,
                             .weights = summed.cargo,
                             .count = static_cast<Field>(count),
                             .bins = bins,
                             .target = target,
                             .carried_indices = chunks > 1 ? carried.elements : 0,
                             .carried_weights = carried.cargo};
      ARRAYD_RETURN_IF_ERROR(
          launcher.InSlices(kSumBins, work, {chunks, kWarpThreads, kBlockThreads / kWarpThreads}));
      count = chunks > 1 ? chunks : 0;
    }
    return absl::OkStatus();
  };
  std::vector<std::string> sources = RadixSources(DType::kUInt64);
  sources.insert(sources.end(), {ClearSource(), SourceOf("sum_bins")});
  return {std::move(sources), layout.bytes(), run};
}

}  // namespace

RoutinePlan PlanOne(const Sort& sort, LaunchLimits limits) {
  return sort.length <= kSortTile ? PlanShortRows(sort, limits) : PlanLongRows(sort, limits);
}

RoutinePlan PlanOne(const Search& search, LaunchLimits limits) {
  const SearchWork work{.sorted = FieldOf(search.sorted),
                        .length = static_cast<Field>(search.length),
                        .keys = FieldOf(search.keys),
                        .right = search.right,
                        .target = FieldOf(search.target)};
  const Tasks tasks{search.count, static_cast<int64_t>(std::bit_width(work.length))};
  const std::string types =
      Alias("Element", search.dtype) + Alias("Compared", model::ArithmeticType(search.dtype));
  return {.sources = {SourceOf("search", types)}, .run = [=](std::byte*, LaunchSink sink) {
            return Launcher{limits, sink}.InSlices(0, work, tasks);
          }};
}

RoutinePlan PlanOne(const Bincount& bincount, LaunchLimits limits) {
  return bincount.weights == nullptr ? PlanCounts(bincount, limits)
                                     : PlanWeightedSums(bincount, limits);
}

}  // namespace arrayd::kernels::cuda
