#include "kernels/cuda/routines/move_rows.h"

#include <algorithm>
#include <cstdlib>

namespace arrayd::kernels::cuda {
namespace {

// The aligned words of `count` rows, in the order in which they lie in memory.
Space WordsOf(const IndexedRows& rows, int64_t count) {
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
  return SpaceOf(words, 0, std::ssize(words.shape));
}

// A word costs a sector unless its neighbours in the walk are also its neighbours in memory.
int64_t CostPerWord(const Space& words, int64_t word_bytes, bool looks_up) {
  const Axis& inner = words.back();
  const auto bytes_of = [&](int64_t stride) {
    return std::clamp<int64_t>(std::abs(stride), word_bytes, kSectorBytes);
  };
  const int64_t run = inner.strides[2] != 0 ? 1 : inner.extent;
  const int64_t per_run = kSectorBytes + kWordBytes + (looks_up ? kSectorBytes : 0);
  return CostOf(bytes_of(inner.strides[0]) + bytes_of(inner.strides[1]) + per_run / run,
                30 + 30 * std::ssize(words));
}

}  // namespace

std::string MoveSource(model::DType dtype) {
  return SourceOf("move_rows", Alias("Element", UnsignedOfSize(model::AlignmentOf(dtype))));
}

absl::Status MoveRows(const Launcher& launcher, const IndexedRows& rows, MoveWork work,
                      int64_t first, int64_t count) {
  const Space words = WordsOf(rows, count);
  work.unit = static_cast<Field>(rows.unit);
  work.indexed = FieldOf(rows.indexed.data);
  work.listed = FieldOf(rows.listed.data) + first * rows.listed.strides[0];
  work.walk = WalkOf(words);
  const int64_t cost = CostPerWord(words, model::AlignmentOf(rows.dtype), work.table.slots != 0);
  return launcher.InSlices(kMoveKernel, work, {PointsIn(words), cost});
}

}  // namespace arrayd::kernels::cuda
