#include "proto/model/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "proto/model/error.h"

namespace arrayd::model {
namespace {

[[gnu::cold]] absl::Status BadShape(const Dims& shape, DType dtype, std::string_view rule) {
  return Error(ErrorKind::kValue, fmt::format("{}{}: {}", Name(dtype), ToString(shape), rule));
}

[[gnu::cold]] absl::Status BadLayout(const Layout& layout, std::string_view rule) {
  return Error(ErrorKind::kValue,
               fmt::format("{}{} with strides {} and offset {}: {}", Name(layout.dtype),
                           ToString(layout.shape), ToString(layout.strides), layout.offset, rule));
}

bool LiesWithin(const Layout& layout, int64_t buffer_bytes) {
  if (layout.offset < 0 || layout.offset > buffer_bytes) return false;
  if (layout.size() == 0) return true;
  int64_t room_below = layout.offset;
  int64_t room_above = buffer_bytes - layout.offset - SizeOf(layout.dtype);
  for (int axis = 0; axis < layout.rank() && room_below >= 0 && room_above >= 0; ++axis) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(layout.strides[axis], layout.shape[axis] - 1, &reach)) return false;
    if (reach < 0) {
      room_below += reach;
    } else {
      room_above -= reach;
    }
  }
  return room_below >= 0 && room_above >= 0;
}

// In these two, axis_at(0) is the innermost axis.
template <class AxisAt>
absl::Status Nest(Layout& layout, AxisAt axis_at) {
  ARRAYD_RETURN_IF_ERROR(CheckShape(layout.shape, layout.dtype));
  layout.offset = 0;
  layout.strides = layout.shape;
  int64_t stride = SizeOf(layout.dtype);
  for (int depth = 0; depth < layout.rank(); ++depth) {
    const int axis = axis_at(depth);
    layout.strides[axis] = stride;
    stride *= layout.shape[axis];
  }
  if (stride == 0) std::ranges::fill(layout.strides, 0);
  return absl::OkStatus();
}

template <class AxisAt>
bool IsNested(const Layout& layout, AxisAt axis_at) {
  int64_t stride = SizeOf(layout.dtype);
  bool nested = true;
  for (int depth = 0; depth < layout.rank(); ++depth) {
    const int axis = axis_at(depth);
    nested &= layout.shape[axis] == 1 || layout.strides[axis] == stride;
    stride *= layout.shape[axis];
  }
  return nested || stride == 0;
}

// Whether every operand that has a say puts `axis` inside `other`; nothing if none has.
std::optional<bool> LiesInside(int axis, int other, const Dims& shape,
                               std::span<const Dims* const> strides) {
  std::optional<bool> inside;
  if (shape[axis] == 1 || shape[other] == 1) return inside;
  for (const Dims* operand : strides) {
    const uint64_t own = Magnitude((*operand)[axis]);
    const uint64_t others = Magnitude((*operand)[other]);
    if (own != 0 && others != 0) inside = inside.value_or(true) && own < others;
  }
  return inside;
}

}  // namespace

std::string ToString(const Dims& dims) {
  std::string text = "[";
  for (size_t i = 0; i < std::min<size_t>(dims.size(), kMaxRank); ++i) {
    text += fmt::format("{}{}", i == 0 ? "" : ",", dims[i]);
  }
  return text + (dims.size() > kMaxRank ? ",...]" : "]");
}

absl::Status CheckShape(const Dims& shape, DType dtype) {
  if (shape.size() > kMaxRank) [[unlikely]] {
    return BadShape(shape, dtype,
                    fmt::format("rank {} is over the limit of {}", shape.size(), kMaxRank));
  }
  int64_t bytes = SizeOf(dtype);
  for (int64_t extent : shape) {
    if (extent < 0) return BadShape(shape, dtype, "an extent cannot be negative");
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      return BadShape(shape, dtype, "the size in bytes overflows 63 bits");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckLayout(const Layout& layout, int64_t buffer_bytes) {
  ARRAYD_RETURN_IF_ERROR(CheckShape(layout.shape, layout.dtype));
  if (layout.strides.size() != layout.shape.size()) {
    return BadLayout(layout, "each extent needs one stride");
  }
  int64_t low_bits = layout.offset;
  for (int64_t stride : layout.strides) low_bits |= stride;
  if (const int alignment = AlignmentOf(layout.dtype); (low_bits & (alignment - 1)) != 0) {
    return BadLayout(layout, fmt::format("misaligned: each must be a multiple of {}", alignment));
  }
  if (!LiesWithin(layout, buffer_bytes)) {
    return BadLayout(layout, fmt::format("reaches outside its buffer of {} bytes", buffer_bytes));
  }
  return absl::OkStatus();
}

absl::Status MakeDense(Layout& layout, Order order) {
  if (order == Order::kFortran) return Nest(layout, [](int depth) { return depth; });
  return Nest(layout, [last = layout.rank() - 1](int depth) { return last - depth; });
}

absl::Status MakeDense(Layout& layout, const Axes& outer_to_inner) {
  return Nest(layout, [&](int depth) { return outer_to_inner.rbegin()[depth]; });
}

absl::StatusOr<Layout> DenseLayout(DType dtype, const Dims& shape, Order order) {
  Layout layout{.dtype = dtype, .shape = shape};
  ARRAYD_RETURN_IF_ERROR(MakeDense(layout, order));
  return layout;
}

absl::StatusOr<Layout> DenseLayout(DType dtype, const Dims& shape, const Axes& outer_to_inner) {
  Layout layout{.dtype = dtype, .shape = shape};
  ARRAYD_RETURN_IF_ERROR(MakeDense(layout, outer_to_inner));
  return layout;
}

bool IsCContiguous(const Layout& layout) {
  return IsNested(layout, [last = layout.rank() - 1](int depth) { return last - depth; });
}

bool IsFortranContiguous(const Layout& layout) {
  return IsNested(layout, [](int depth) { return depth; });
}

Order ResolveAny(Order order, const Layout& layout) {
  if (order != Order::kAny) return order;
  return !IsCContiguous(layout) && IsFortranContiguous(layout) ? Order::kFortran : Order::kC;
}

Axes MemoryOrder(const Dims& shape, std::span<const Dims* const> strides) {
  Axes order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  // Operands can disagree, so this is no strict ordering and cannot be left to std::sort. Each axis
  // sinks past those that it lies inside, looking beyond any on which nobody has a say.
  for (int from = static_cast<int>(order.size()) - 2; from >= 0; --from) {
    int to = from;
    for (int next = from + 1; next < static_cast<int>(order.size()); ++next) {
      const std::optional<bool> inside = LiesInside(order[from], order[next], shape, strides);
      if (!inside) continue;
      if (!*inside) break;
      to = next;
    }
    std::rotate(order.begin() + from, order.begin() + from + 1, order.begin() + to + 1);
  }
  return order;
}

absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return Error(ErrorKind::kAxis,
                 fmt::format("axis {} is out of bounds for an array of rank {}", axis, rank));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

bool BroadcastsTo(std::span<const int64_t> from, std::span<const int64_t> to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](int64_t extent, int64_t wanted) { return extent == wanted || extent == 1; });
}

absl::StatusOr<Dims> BroadcastShapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  auto extent = shape.end() - shorter.size();
  for (int64_t other : shorter) {
    if (*extent == 1) *extent = other;
    if (other != *extent && other != 1) {
      return Error(ErrorKind::kValue,
                   fmt::format("shapes {} and {} do not broadcast: aligned from the last axis, "
                               "extents must be equal or 1",
                               ToString(a), ToString(b)));
    }
    ++extent;
  }
  return shape;
}

Dims BroadcastStrides(const Layout& layout, const Dims& shape) {
  Dims strides(shape.size(), 0);
  const int added = static_cast<int>(shape.size()) - layout.rank();
  for (int axis = std::max(-added, 0); axis < layout.rank(); ++axis) {
    if (layout.shape[axis] != 1) strides[axis + added] = layout.strides[axis];
  }
  return strides;
}

}  // namespace arrayd::model
