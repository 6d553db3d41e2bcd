#include "server/plan/border.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace arrayd::plan {
namespace {

// `bytes`, a layout of bytes whose last axis is dense, in the widest elements that divide it.
model::Layout Widened(model::Layout bytes) {
  int64_t common = std::gcd(bytes.offset, bytes.shape.back());
  for (int axis = 0; axis + 1 < bytes.rank(); ++axis)
    common = std::gcd(common, bytes.strides[axis]);
  for (const model::DType dtype :
       {model::DType::kUInt64, model::DType::kUInt32, model::DType::kUInt16}) {
    const int size = model::SizeOf(dtype);
    if (common % size != 0) continue;
    bytes.dtype = dtype;
    bytes.shape.back() /= size;
    bytes.strides.back() = size;
    break;
  }
  return bytes;
}

}  // namespace

std::optional<std::vector<model::Layout>> Border(const model::Layout& inner, int64_t buffer_bytes) {
  struct Axis {
    int64_t stride;
    int64_t extent;
  };
  std::vector<Axis> axes;
  int64_t start = inner.offset;
  for (int axis = 0; axis < inner.rank(); ++axis) {
    if (inner.shape[axis] == 1) continue;
    const int64_t stride = inner.strides[axis];
    if (stride < 0) start += stride * (inner.shape[axis] - 1);
    axes.push_back({std::max(stride, -stride), inner.shape[axis]});
  }
  if (std::ssize(axes) >= model::kMaxRank) return std::nullopt;
  std::ranges::sort(axes, {}, &Axis::stride);

  std::vector<model::Layout> parts;
  const auto add = [&](model::Dims shape, model::Dims strides, int64_t offset, int64_t length) {
    if (length == 0) return;
    shape.push_back(length);
    strides.push_back(1);
    parts.push_back(Widened({model::DType::kUInt8, std::move(shape), std::move(strides), offset}));
  };
  // From the first byte to the last, of one index of the axes that are still to come.
  int64_t span = model::SizeOf(inner.dtype);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].stride < span) return std::nullopt;
    model::Dims shape;
    model::Dims strides;
    for (size_t outer = axes.size(); outer-- > i;) {
      shape.push_back(axes[outer].extent);
      strides.push_back(axes[outer].stride);
    }
    --shape.back();
    add(std::move(shape), std::move(strides), start + span, axes[i].stride - span);
    span += axes[i].stride * (axes[i].extent - 1);
  }
  const int64_t end = start + span;
  if (start == buffer_bytes - end) {
    add({2}, {end}, 0, start);
  } else {
    add({}, {}, 0, start);
    add({}, {}, end, buffer_bytes - end);
  }
  return parts;
}

}  // namespace arrayd::plan
