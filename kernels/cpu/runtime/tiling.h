#pragma once

#include <cstdint>

#include "proto/model/layout.h"

// Cutting an iteration space into boxes.
namespace arrayd::kernels::cpu {

constexpr int64_t DivideRoundingUp(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

// Axes `begin` to `end` - 1.
struct AxisRange {
  int begin = 0;
  int end = 0;
};

inline int64_t Product(const model::Dims& dims, AxisRange axes) {
  int64_t product = 1;
  for (int axis = axes.begin; axis < axes.end; ++axis) product *= dims[axis];
  return product;
}

inline int64_t Offset(const model::Dims& index, const model::Dims& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

struct Box {
  explicit Box(int rank) : start(rank, 0), extent(rank, 1) {}

  int64_t Offset(const model::Dims& strides) const { return cpu::Offset(start, strides); }

  model::Dims start;
  model::Dims extent;
};

// Sets `tile` on `axes` to the largest run of consecutive points, up to `capacity`, that is a box.
// Where it can, it makes their number times `factor` a whole number of blocks.
void FitTile(const model::Dims& shape, AxisRange axes, int64_t capacity, int64_t factor,
             model::Dims& tile);

// Equal tiles, but for those at the far edges, in row-major order. Other axes are left alone.
class Grid {
 public:
  Grid(const model::Dims& shape, const model::Dims& tile, AxisRange axes)
      : shape_(shape), tile_(tile), axes_(axes) {}

  int64_t count() const;
  void Seek(int64_t index, Box& box) const;
  void Advance(Box& box) const;

 private:
  const model::Dims& shape_;
  const model::Dims& tile_;
  AxisRange axes_;
};

// Covers a range of row-major positions, in order, with boxes no larger than a tile from FitTile.
class Sweep {
 public:
  Sweep(const model::Dims& shape, const model::Dims& tile, AxisRange axes, int64_t begin,
        int64_t end, Box& box);

  // Moves the box on and returns its number of points, which is 0 after the last.
  int64_t Next();

 private:
  const model::Dims& shape_;
  const model::Dims& tile_;
  AxisRange axes_;
  Box& box_;
  int64_t left_;
  int cut_axis_ = -1;  // The outermost axis that the box spans, once there is a box.
};

}  // namespace arrayd::kernels::cpu
