#include "kernels/cpu/program/window.h"

#include <cstdlib>

namespace arrayd::kernels::cpu {

Window::Window(const Operand& operand, int element_size, const MoveLoops& moves,
               const model::Dims& shape, const model::Dims& tile)
    : operand_(&operand), moves_(&moves), size_(element_size) {
  const model::Dims& strides = operand.strides;
  bool dense = true;
  bool uniform = true;
  bool inner_axes_whole = true;
  int64_t dense_stride = size_;
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (tile[axis] == 1) continue;
    dense &= inner_axes_whole && strides[axis] == dense_stride;
    uniform &= strides[axis] == 0;
    inner_axes_whole &= tile[axis] == shape[axis];
    dense_stride *= tile[axis];
    if (column_axis_ < 0) {
      column_axis_ = axis;
    } else if (row_axis_ < 0) {
      row_axis_ = axis;
    } else {
      has_more_axes_ = true;
      // A plane that includes the operand's own inner axis can be transposed in SIMD registers.
      if (strides[axis] == size_ && std::abs(strides[column_axis_]) > size_) row_axis_ = axis;
    }
  }
  pattern_ = dense ? Pattern::kDense : uniform ? Pattern::kUniform : Pattern::kStrided;
}

template <class Visitor>
void Window::ForEachPlane(const Box& box, std::byte* reg, Visitor visit) const {
  const model::Dims& strides = operand_->strides;
  const int64_t rows = row_axis_ < 0 ? 1 : box.extent[row_axis_];
  const int64_t columns = column_axis_ < 0 ? 1 : box.extent[column_axis_];
  const int64_t row_stride = row_axis_ < 0 ? 0 : strides[row_axis_];
  const int64_t column_stride = column_axis_ < 0 ? size_ : strides[column_axis_];
  if (!has_more_axes_) {
    return visit({reg, columns * size_, size_}, Offset(box), row_stride, column_stride, rows,
                 columns);
  }

  const auto reg_stride = [&](int axis) {
    return size_ * Product(box.extent, {axis + 1, column_axis_ + 1});
  };
  const int64_t reg_row_stride = reg_stride(row_axis_);
  const auto walk = [&](const auto& self, int axis, std::byte* at, int64_t offset) -> void {
    while (axis < column_axis_ && (axis == row_axis_ || box.extent[axis] == 1)) ++axis;
    if (axis == column_axis_) {
      return visit({at, reg_row_stride, size_}, offset, row_stride, column_stride, rows, columns);
    }
    const int64_t step = reg_stride(axis);
    for (int64_t i = 0; i < box.extent[axis]; ++i) {
      self(self, axis + 1, at + i * step, offset + i * strides[axis]);
    }
  };
  walk(walk, 0, reg, Offset(box));
}

void Window::Gather(const Box& box, std::byte* reg) const {
  ForEachPlane(box, reg,
               [&](const Plane& to, int64_t offset, int64_t row_stride, int64_t column_stride,
                   int64_t rows, int64_t columns) {
                 std::byte* from = operand_->data + offset;
                 if (column_stride == 0) {
                   moves_->spread(to.data, from, row_stride, rows, columns);
                 } else {
                   moves_->copy(to, {from, row_stride, column_stride}, rows, columns);
                 }
               });
}

void Window::Enumerate(const Box& box, std::byte* reg) const {
  ForEachPlane(box, reg,
               [&](const Plane& to, int64_t offset, int64_t row_stride, int64_t column_stride,
                   int64_t rows, int64_t columns) {
                 for (int64_t row = 0; row < rows; ++row) {
                   auto* out = reinterpret_cast<int64_t*>(to.data + row * to.row_stride);
                   const int64_t first = offset + row * row_stride;
                   for (int64_t i = 0; i < columns; ++i) out[i] = first + i * column_stride;
                 }
               });
}

void Window::Scatter(const Box& box, const std::byte* reg, bool past_caches) const {
  auto* source = const_cast<std::byte*>(reg);
  if (pattern_ == Pattern::kDense) {
    const int64_t points = Product(box.extent, {0, column_axis_ + 1});
    (past_caches ? moves_->stream : moves_->copy)({Address(box), 0, size_}, {source, 0, size_}, 1,
                                                  points);
    return;
  }
  ForEachPlane(box, source,
               [&](const Plane& from, int64_t offset, int64_t row_stride, int64_t column_stride,
                   int64_t rows, int64_t columns) {
                 const Plane to = {operand_->data + offset, row_stride, column_stride};
                 const bool streams = past_caches && column_stride == size_;
                 (streams ? moves_->stream : moves_->copy)(to, from, rows, columns);
               });
}

}  // namespace arrayd::kernels::cpu
