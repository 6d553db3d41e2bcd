#include "kernels/cpu/runtime/tiling.h"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/loops/loops.h"

namespace arrayd::kernels::cpu {

void FitTile(const model::Dims& shape, AxisRange axes, int64_t capacity, int64_t factor,
             model::Dims& tile) {
  for (int axis = axes.end - 1; axis >= axes.begin; --axis) {
    if (shape[axis] <= capacity) {
      tile[axis] = shape[axis];
      factor *= shape[axis];
      capacity /= shape[axis];
    } else {
      const int64_t unit = kBlock / std::gcd(kBlock, factor);
      tile[axis] = capacity >= unit ? capacity / unit * unit : std::max<int64_t>(capacity, 1);
      capacity = 0;
    }
  }
}

int64_t Grid::count() const {
  int64_t count = 1;
  for (int axis = axes_.begin; axis < axes_.end; ++axis) {
    if (tile_[axis] < shape_[axis]) count *= DivideRoundingUp(shape_[axis], tile_[axis]);
  }
  return count;
}

void Grid::Seek(int64_t index, Box& box) const {
  for (int axis = axes_.end - 1; axis >= axes_.begin; --axis) {
    box.start[axis] = 0;
    if (index > 0) {
      const int64_t count = DivideRoundingUp(shape_[axis], tile_[axis]);
      box.start[axis] = index % count * tile_[axis];
      index /= count;
    }
    box.extent[axis] = std::min(tile_[axis], shape_[axis] - box.start[axis]);
  }
}

void Grid::Advance(Box& box) const {
  for (int axis = axes_.end - 1; axis >= axes_.begin; --axis) {
    const int64_t next = box.start[axis] + box.extent[axis];
    box.start[axis] = next < shape_[axis] ? next : 0;
    box.extent[axis] = std::min(tile_[axis], shape_[axis] - box.start[axis]);
    if (box.start[axis] != 0) return;
  }
}

Sweep::Sweep(const model::Dims& shape, const model::Dims& tile, AxisRange axes, int64_t begin,
             int64_t end, Box& box)
    : shape_(shape), tile_(tile), axes_(axes), box_(box), left_(end - begin) {
  for (int axis = axes.end - 1; axis >= axes.begin; --axis) {
    box.start[axis] = begin % shape[axis];
    begin /= shape[axis];
  }
}

int64_t Sweep::Next() {
  if (left_ == 0) return 0;
  if (cut_axis_ >= 0) {
    box_.start[cut_axis_] += box_.extent[cut_axis_];
    for (int axis = cut_axis_; box_.start[axis] == shape_[axis]; --axis) {
      box_.start[axis] = 0;
      ++box_.start[axis - 1];
    }
  }
  int64_t points = 1;
  bool whole = true;  // Whether the box spans all of every axis so far.
  for (int axis = axes_.end - 1; axis >= axes_.begin; --axis) {
    box_.extent[axis] = 1;
    if (!whole) continue;
    box_.extent[axis] = std::min({tile_[axis], shape_[axis] - box_.start[axis], left_ / points});
    points *= box_.extent[axis];
    whole = box_.extent[axis] == shape_[axis];
    cut_axis_ = axis;
  }
  left_ -= points;
  return points;
}

}  // namespace arrayd::kernels::cpu
