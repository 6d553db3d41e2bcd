#include <algorithm>
#include <cstdlib>

#include "kernels/cpu/program/evaluator.h"
#include "kernels/cpu/program/nest.h"
#include "kernels/cpu/runtime/kernel.h"
#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {
namespace {

// Rows this long are worth a tile each, which lets loops reach every operand in place.
constexpr int64_t kLongRow = 256;
// A tile over a transposed operand has sides of at least this, which use whole cache lines. Longer
// ones waste less of rows that begin in mid-line, and are taken if the registers stay small.
constexpr int64_t kTransposedSide = 64;
constexpr int64_t kLongTransposedRows = 128;
constexpr int64_t kLongTransposedColumns = 256;
constexpr int64_t kMaxTransposedBytes = 1 << 20;

// The outer axis along which some operand has neighbours in memory, though it takes a new cache
// line for each step along the last; or -1.
int TransposedAxis(const Schedule& schedule, const Arguments& arguments) {
  const int last = static_cast<int>(arguments.shape.size()) - 1;
  for (const auto* ports : {&schedule.loads, &schedule.stores}) {
    for (const Schedule::Port& port : *ports) {
      const model::Dims& strides = arguments.operands[port.operand].strides;
      if (last < 1 || std::abs(strides[last]) <= schedule.values[port.value].size) continue;
      int nearest = last;
      for (int axis = 0; axis < last; ++axis) {
        if (strides[axis] != 0 && std::abs(strides[axis]) < std::abs(strides[nearest])) {
          nearest = axis;
        }
      }
      if (nearest != last && std::abs(strides[nearest]) < kLineBytes) return nearest;
    }
  }
  return -1;
}

// Machine code needs no registers in memory, so a tile is a whole task. Returns whether there is
// any for this run.
bool RunCompiled(const Schedule& schedule, const Arguments& arguments, const Crew& crew) {
  if (schedule.code == nullptr || TransposedAxis(schedule, arguments) >= 0) return false;
  const int rank = static_cast<int>(arguments.shape.size());
  Traversal traversal = {.tile = arguments.shape,
                         .streams_stores = StreamsStores(schedule, arguments, crew.bands)};
  int64_t points = PointsOf(arguments);
  const int64_t capacity = PointsPerTask(schedule, arguments, crew);
  for (int axis = 0; points > capacity; ++axis) {
    const int64_t parts = DivideRoundingUp(points, capacity);
    points /= arguments.shape[axis];
    traversal.tile[axis] = DivideRoundingUp(arguments.shape[axis], parts);
    if (parts <= arguments.shape[axis]) break;
  }
  const std::optional<Nest> nest = Nest::For(schedule, arguments, traversal);
  if (!nest) return false;

  const Grid grid(arguments.shape, traversal.tile, {0, rank});
  crew.Run(grid.count(), [&](int64_t task) {
    Box box(rank);
    grid.Seek(task, box);
    nest->Run(box);
    if (traversal.streams_stores) FinishStreaming();
  });
  return true;
}

Traversal ChooseTraversal(const Schedule& schedule, const Arguments& arguments, const Crew& crew) {
  const model::Dims& shape = arguments.shape;
  const int rank = static_cast<int>(shape.size());
  Traversal traversal = {.tile = model::Dims(rank, 1),
                         .streams_stores = StreamsStores(schedule, arguments, crew.bands)};
  model::Dims& tile = traversal.tile;

  if (const int axis = TransposedAxis(schedule, arguments); axis >= 0) {
    const bool longer = schedule.RegisterBytes() * kLongTransposedRows * kLongTransposedColumns <=
                        kMaxTransposedBytes;
    tile[axis] = std::min(shape[axis], longer ? kLongTransposedRows : kTransposedSide);
    const int64_t columns = longer ? kLongTransposedColumns : kTransposedSide;
    FitTile(shape, {axis + 1, rank}, std::max(columns, schedule.tile_points / tile[axis]),
            tile[axis], tile);
    // Otherwise an ordinary tile spans that axis too.
    if (Product(tile, {axis, rank}) * 2 > schedule.tile_points) return traversal;
  }
  const bool by_rows = rank > 1 && shape.back() >= kLongRow;
  std::ranges::fill(tile, 1);
  FitTile(shape, {by_rows ? rank - 1 : 0, rank}, schedule.tile_points, 1, tile);
  if (!IsBrief(schedule, arguments)) {
    for (int axis = 0; axis < rank; ++axis) {
      if (tile[axis] < shape[axis]) traversal.advancing_axis = axis;
    }
  }
  return traversal;
}

}  // namespace

void RunElementwise(const Schedule& schedule, const Arguments& arguments, const Crew& crew) {
  if (RunCompiled(schedule, arguments, crew)) return;
  const int rank = static_cast<int>(arguments.shape.size());
  const Traversal traversal = ChooseTraversal(schedule, arguments, crew);
  const Grid grid(arguments.shape, traversal.tile, {0, rank});
  const int64_t tiles = grid.count();
  const int64_t tiles_per_task = DivideRoundingUp(PointsPerTask(schedule, arguments, crew),
                                                  Product(traversal.tile, {0, rank}));

  crew.Run(DivideRoundingUp(tiles, tiles_per_task), [&](int64_t task) {
    Scratch scratch;
    Evaluator evaluator(schedule, arguments, traversal, scratch);
    Box box(rank);
    grid.Seek(task * tiles_per_task, box);
    for (int64_t left = std::min(tiles_per_task, tiles - task * tiles_per_task); left > 0; --left) {
      evaluator.Run(box);
      grid.Advance(box);
    }
    if (traversal.streams_stores) FinishStreaming();
  });
}

}  // namespace arrayd::kernels::cpu
