#include "kernels/cuda/routines/routine_plan.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

#include "kernels/cuda/program/space.h"
#include "kernels/cuda/routines/routine_launcher.h"
#include "kernels/cuda/routines/scan_plan.h"
#include "kernels/cuda/routines/sort_plan.h"
#include "kernels/cuda/skeleton/routine_parameters.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;

static_assert(kMaxWalkedAxes == model::kMaxRank + 2);

int64_t PointsOf(const model::Dims& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Walk WalkOf(const Arguments& arguments) {
  const Space space = SpaceOf(arguments, 0, std::ssize(arguments.shape));
  Walk walk{};
  for (auto axis = space.rbegin(); axis != space.rend(); ++axis, ++walk.rank) {
    walk.axes[walk.rank].extent = DividerOf(axis->extent);
    std::ranges::copy(axis->strides, walk.axes[walk.rank].strides);
  }
  return walk;
}

// Gather and Scatter.

// The aligned words of `count` rows, in the order in which they lie in memory.
Arguments WordsOf(const IndexedRows& rows, int64_t count) {
  const int size = model::SizeOf(rows.dtype);
  const int word = model::AlignmentOf(rows.dtype);
  Space space = {{count, {0, rows.listed.strides[0], 1}}};
  for (size_t i = 0; i < rows.row_shape.size(); ++i) {
    space.push_back({rows.row_shape[i], {rows.indexed.strides[i], rows.listed.strides[i + 1], 0}});
  }
  // Where `listed` repeats, `indexed` decides, and then only a contiguous axis is closer than rows.
  std::ranges::stable_sort(space, std::greater(), [&](const Axis& axis) -> int64_t {
    if (axis.strides[1] != 0) return std::abs(axis.strides[1]);
    return axis.strides[2] != 0 ? size + 1 : std::abs(axis.strides[0]);
  });
  space.push_back({size / word, {word, word, 0}});

  Arguments words;
  words.operands.resize(kWalkedOperands);
  for (const Axis& axis : space) {
    words.shape.push_back(axis.extent);
    for (int i = 0; i < kWalkedOperands; ++i) words.operands[i].strides.push_back(axis.strides[i]);
  }
  CollapseAxes(words);
  return words;
}

enum RowKernel : uint8_t { kMoveRows, kClearTable, kClaimRows };

std::string MoveSource(DType dtype) {
  return SourceOf("move_rows", Alias("Element", UnsignedOfSize(model::AlignmentOf(dtype))));
}

// The table's offsets start at row `first`.
template <class Move>
absl::Status MoveRows(const Launcher& launcher, const Move& rows, const RowTable& table,
                      int64_t first, int64_t count) {
  constexpr bool kScatters = std::is_same_v<Move, Scatter>;
  const Arguments words = WordsOf(rows, count);
  MoveWork work{.table = table,
                .unit = static_cast<Field>(rows.unit),
                .indexed = FieldOf(rows.indexed.data),
                .listed = FieldOf(rows.listed.data) + first * rows.listed.strides[0],
                .scatters = kScatters,
                .walk = WalkOf(words)};
  if constexpr (kScatters) work.veto = FieldOf(rows.veto);
  return launcher.InSlices(kMoveRows, work, {.count = PointsOf(words.shape)});
}

template <class Move>
RoutinePlan PlanEveryRow(const Move& rows, LaunchLimits limits) {
  const RowTable table{FieldOf(rows.offsets), static_cast<Field>(rows.extent)};
  return {.sources = {MoveSource(rows.dtype)}, .run = [=](std::byte*, LaunchSink sink) {
            return MoveRows({limits, sink}, rows, table, 0, rows.count);
          }};
}

RoutinePlan PlanOne(const Gather& rows, LaunchLimits limits) { return PlanEveryRow(rows, limits); }

// Within a chunk of rows a table picks the winners, and a later chunk overwrites an earlier one.
RoutinePlan PlanOne(const Scatter& rows, LaunchLimits limits) {
  if (rows.count == 1 || rows.listed.strides[0] == 0) {
    return PlanEveryRow(rows, limits);
  }
  // Two slots for each row, which is one word to clear.
  constexpr int64_t kBytesPerRow = sizeof(Field);
  const int64_t most = std::clamp<int64_t>(limits.scratch_bytes / kBytesPerRow, 1 << 10, 1 << 30);
  const int64_t chunk =
      std::min(std::bit_floor<uint64_t>(most), std::bit_ceil<uint64_t>(rows.count));
  const auto run = [=](std::byte* scratch, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    for (int64_t first = 0; first < rows.count; first += chunk) {
      const int64_t count = std::min(chunk, rows.count - first);
      const RowTable table{.offsets = FieldOf(rows.offsets) + first * sizeof(int64_t),
                           .extent = static_cast<Field>(rows.extent),
                           .slots = FieldOf(scratch),
                           .bits = static_cast<Field>(std::bit_width<uint64_t>(chunk))};
      ARRAYD_RETURN_IF_ERROR(
          launcher.InSlices(kClearTable, ClearWork{.entries = table.slots}, {.count = chunk}));
      ARRAYD_RETURN_IF_ERROR(
          launcher.InSlices(kClaimRows, ClaimWork{.table = table}, {.count = count}));
      ARRAYD_RETURN_IF_ERROR(MoveRows(launcher, rows, table, first, count));
    }
    return absl::OkStatus();
  };
  return {
      {MoveSource(rows.dtype), ClearSource(), SourceOf("claim_rows")}, chunk * kBytesPerRow, run};
}

// Nonzero and Compress.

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
  const auto run = [=](std::byte* scratch, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    const Tasks tasks{segments, segment_length, kBlockThreads / kWarpThreads};
    NonzeroWork work{.mask = FieldOf(search.mask),
                     .length = static_cast<Field>(search.length),
                     .segment_length = static_cast<Field>(segment_length),
                     .totals = FieldOf(scratch),
                     .count = static_cast<Field>(search.count),
                     .source = source,
                     .stride = stride};
    ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kSearchKernel, work, tasks));
    if (segments > 1) ARRAYD_RETURN_IF_ERROR(ScanInPlace(launcher, scratch, 1, segments, 1));
    work.entries = FieldOf(search.entries);
    ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kSearchKernel, work, tasks));
    const ClearWork rest{.entries = work.entries,
                         .kept = work.totals + (segments - 1) * sizeof(Field)};
    return launcher.InSlices(kClearKernel, rest, {.count = search.count});
  };
  const DType entry = elements != nullptr ? elements->dtype : DType::kInt64;
  const std::string listing =
      fmt::format("{} constexpr bool kListsElements = {};", EntryOf(entry), elements != nullptr);
  return {{ScanSource(Fold::kSum, DType::kInt64), SourceOf("nonzero", listing), ClearSource(entry)},
          segments * int64_t{sizeof(Field)},
          run};
}

RoutinePlan PlanOne(const Nonzero& nonzero, LaunchLimits limits) {
  return PlanList(nonzero, nullptr, limits);
}

RoutinePlan PlanOne(const Compress& compress, LaunchLimits limits) {
  return PlanList(compress, &compress, limits);
}

// Matmul.

Factor FactorOf(const std::byte* data, int64_t side, int64_t side_stride, int64_t depth_stride) {
  return {.data = FieldOf(data),
          .side = static_cast<Field>(side),
          .side_stride = static_cast<Field>(side_stride),
          .depth_stride = static_cast<Field>(depth_stride),
          .depth_is_inner = side == 1 || std::abs(depth_stride) < std::abs(side_stride),
          .squares = DividerOf(DivideRoundingUp(side, kProductSide))};
}

RoutinePlan PlanOne(const Matmul& product, LaunchLimits limits) {
  constexpr int64_t kSquare = kProductSide * kProductSide;
  constexpr int64_t kDepthPerLaunch = 1024;

  // Integers wrap, so their signs make no difference.
  const model::Kind kind = model::KindOf(product.dtype);
  const DType element =
      kind == model::Kind::kSigned ? UnsignedOfSize(model::SizeOf(product.dtype)) : product.dtype;
  const DType sum = model::ArithmeticType(element);

  const Arguments batch = BatchOf(product);
  const int64_t* a_strides = &product.a.strides[product.batch.size()];
  const int64_t* b_strides = &product.b.strides[product.batch.size()];
  const MatmulWork whole{.a = FactorOf(product.a.data, product.rows, a_strides[0], a_strides[1]),
                         .b = FactorOf(product.b.data, product.columns, b_strides[1], b_strides[0]),
                         .c = FieldOf(product.c),
                         .depth = static_cast<Field>(product.depth),
                         .batch = WalkOf(batch)};
  const int64_t panels = DivideRoundingUp(std::min(product.depth, kDepthPerLaunch), kPanelDepth);
  const int64_t squares = whole.a.squares.divisor * whole.b.squares.divisor;
  const Tasks tasks{PointsOf(batch.shape) * squares, kSquare * panels, 1};

  int64_t slice = std::min(DivideRoundingUp(limits.slice_points, tasks.points_each), tasks.count);
  const int64_t partial_bytes = product.depth > kDepthPerLaunch ? kSquare * model::SizeOf(sum) : 0;
  if (partial_bytes > 0)
    slice = std::clamp<int64_t>(limits.scratch_bytes / partial_bytes, 1, slice);

  const auto run = [=](std::byte* scratch, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    MatmulWork work = whole;
    work.partials = FieldOf(scratch);
    for (int64_t first = 0; first < tasks.count; first += slice) {
      for (work.start = 0; work.start < work.depth; work.start = work.stop) {
        work.stop = std::min(work.start + kDepthPerLaunch, work.depth);
        ARRAYD_RETURN_IF_ERROR(
            launcher.Launch(0, work, tasks, first, std::min(first + slice, tasks.count)));
      }
    }
    return absl::OkStatus();
  };
  return {{SourceOf("matmul", Alias("Element", element) + Alias("Sum", sum))},
          slice * partial_bytes,
          run};
}

}  // namespace

RoutinePlan PlanRoutine(const Routine& routine, LaunchLimits limits) {
  return std::visit([&](const auto& one) { return PlanOne(one, limits); }, routine);
}

Arguments BatchOf(const Matmul& product) {
  const size_t rank = product.batch.size();
  Arguments batch{.shape = product.batch,
                  .operands = {product.a, product.b, {product.c, model::Dims(rank)}}};
  for (Operand& operand : batch.operands) operand.strides.resize(rank);
  int64_t stride = product.rows * product.columns * model::SizeOf(product.dtype);
  for (size_t axis = rank; axis-- > 0; stride *= product.batch[axis]) {
    batch.operands[2].strides[axis] = stride;
  }
  CollapseAxes(batch);
  return batch;
}

}  // namespace arrayd::kernels::cuda
