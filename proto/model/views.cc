#include "proto/model/views.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>
#include <limits>

#include "proto/model/error.h"
#include "proto/model/infer.h"

namespace arrayd::model {
namespace {

// The product overflows only for an axis that is never stepped along, where any stride serves.
int64_t ScaledStride(int64_t stride, int64_t factor) {
  int64_t product = 0;
  return __builtin_mul_overflow(stride, factor, &product) ? stride : product;
}

void AppendAxis(Layout& layout, int64_t extent, int64_t stride) {
  layout.shape.push_back(extent);
  layout.strides.push_back(stride);
}

struct Selection {
  int64_t first = 0;
  int64_t count = 0;
  int64_t step = 1;
};

// Requires a nonzero step.
Selection Select(const Slice& slice, int64_t extent) {
  const int64_t step = std::max(slice.step, -std::numeric_limits<int64_t>::max());
  const int64_t lowest = step < 0 ? -1 : 0;
  const int64_t highest = lowest + extent;
  const auto position = [&](std::optional<int64_t> bound, int64_t absent) {
    return bound ? std::clamp(*bound < 0 ? *bound + extent : *bound, lowest, highest) : absent;
  };
  const int64_t first = position(slice.start, step < 0 ? highest : lowest);
  const int64_t stop = position(slice.stop, step < 0 ? lowest : highest);
  const int64_t distance = step < 0 ? first - stop : stop - first;
  if (distance <= 0) return {};
  return {first, step == 1 ? distance : (distance - 1) / std::abs(step) + 1, step};
}

// The number of axes that `indices` leaves to an ellipsis, written or implied.
absl::StatusOr<int> CountUnindexedAxes(int rank, std::span<const Index> indices) {
  int64_t integers = 0;
  int64_t slices = 0;
  int64_t new_axes = 0;
  for (const Index& index : indices) {
    integers += std::holds_alternative<int64_t>(index);
    slices += std::holds_alternative<Slice>(index);
    new_axes += std::holds_alternative<NewAxis>(index);
  }
  if (std::ssize(indices) - integers - slices - new_axes > 1) {
    return Error(ErrorKind::kIndex, "an index can have only one ellipsis");
  }
  if (integers + slices > rank) {
    return Error(ErrorKind::kIndex, fmt::format("too many indices: {} for an array of rank {}",
                                                integers + slices, rank));
  }
  if (const int64_t result_rank = rank - integers + new_axes; result_rank > kMaxRank) {
    return Error(ErrorKind::kIndex, fmt::format("the result's rank {} is over the limit of {}",
                                                result_rank, kMaxRank));
  }
  return static_cast<int>(rank - integers - slices);
}

// `shape` with its -1, if any, worked out.
absl::StatusOr<Dims> ResolvedShape(const Layout& layout, const Dims& shape) {
  const auto refusal = [&](std::string_view rule) {
    return Error(ErrorKind::kValue, fmt::format("cannot reshape {} into {}: {}",
                                                ToString(layout.shape), ToString(shape), rule));
  };
  if (std::ranges::count(shape, -1) > 1) return refusal("only one extent can be -1");
  Layout resolved{.dtype = layout.dtype, .shape = shape};
  const auto unknown = std::ranges::find(resolved.shape, -1);
  if (unknown != resolved.shape.end()) *unknown = 1;
  ARRAYD_RETURN_IF_ERROR(CheckShape(resolved.shape, layout.dtype));
  if (unknown != resolved.shape.end()) {
    if (resolved.size() == 0) return refusal("-1 beside an extent of 0 could be anything");
    *unknown = layout.size() / resolved.size();
  }
  if (resolved.size() != layout.size()) {
    return refusal(fmt::format("the size must stay {}", layout.size()));
  }
  return std::move(resolved.shape);
}

int AxisAtDepth(int depth, const Layout& layout, Order order) {
  return order == Order::kFortran ? depth : layout.rank() - 1 - depth;
}

// Elements that are evenly spaced when taken in some order.
struct Run {
  int64_t count;
  int64_t stride;
};
using Runs = absl::InlinedVector<Run, 4>;

// The longest runs, innermost first.
Runs RunsOf(const Layout& layout, Order order) {
  Runs runs;
  if (layout.size() <= 1) return {{layout.size(), SizeOf(layout.dtype)}};
  for (int depth = 0; depth < layout.rank(); ++depth) {
    const int axis = AxisAtDepth(depth, layout, order);
    if (layout.shape[axis] == 1) continue;
    if (!runs.empty() &&
        layout.strides[axis] == ScaledStride(runs.back().stride, runs.back().count)) {
      runs.back().count *= layout.shape[axis];
    } else {
      runs.push_back({layout.shape[axis], layout.strides[axis]});
    }
  }
  return runs;
}

// Sets the strides of `view` by cutting `runs` into its axes. False if an axis straddles two runs.
bool CutIntoAxes(const Runs& runs, Order order, Layout& view) {
  view.strides.resize(view.shape.size());
  auto next = runs.begin();
  Run rest = *next++;
  for (int depth = 0; depth < view.rank(); ++depth) {
    const int axis = AxisAtDepth(depth, view, order);
    const int64_t extent = std::max<int64_t>(view.shape[axis], 1);
    // NumPy counts an axis of length 1 between two runs with the run to its right.
    if (rest.count == 1 && next != runs.end() && (extent > 1 || order == Order::kFortran)) {
      rest = *next++;
    }
    if (rest.count % extent != 0) return false;
    view.strides[axis] = rest.stride;
    rest = {rest.count / extent, ScaledStride(rest.stride, extent)};
  }
  return true;
}

}  // namespace

absl::StatusOr<Layout> Sliced(const Layout& layout, std::span<const Index> indices) {
  Layout view;
  ARRAYD_RETURN_IF_ERROR(Sliced(layout, indices, view));
  return view;
}

absl::Status Sliced(const Layout& layout, std::span<const Index> indices, Layout& view) {
  ARRAYD_ASSIGN_OR_RETURN(const int unindexed, CountUnindexedAxes(layout.rank(), indices));
  // An empty array's strides were never held to its buffer, so they must not move the offset.
  const bool empty = layout.size() == 0;
  view.dtype = layout.dtype;
  view.offset = layout.offset;
  int axis = 0;
  const auto keep_until = [&](int end) {
    for (; axis < end; ++axis) AppendAxis(view, layout.shape[axis], layout.strides[axis]);
  };
  const auto consume_from = [&](int64_t first) {
    if (!empty) view.offset += first * layout.strides[axis];
    ++axis;
  };
  for (const Index& index : indices) {
    if (const auto* slice = std::get_if<Slice>(&index)) {
      if (slice->step == 0) return Error(ErrorKind::kValue, "a slice's step cannot be zero");
      const Selection selection = Select(*slice, layout.shape[axis]);
      AppendAxis(view, selection.count, ScaledStride(layout.strides[axis], selection.step));
      consume_from(selection.first);
    } else if (const auto* at = std::get_if<int64_t>(&index)) {
      const int64_t extent = layout.shape[axis];
      if (*at < -extent || *at >= extent) return CheckIndex(*at, axis, extent);
      consume_from(*at < 0 ? *at + extent : *at);
    } else if (std::holds_alternative<NewAxis>(index)) {
      AppendAxis(view, 1, 0);
    } else {
      keep_until(axis + unindexed);
    }
  }
  keep_until(layout.rank());
  return absl::OkStatus();
}

bool PicksOneElement(const Layout& layout, std::span<const Index> indices) {
  return indices.size() == layout.shape.size() && std::ranges::all_of(indices, [](const Index& i) {
           return std::holds_alternative<int64_t>(i);
         });
}

absl::StatusOr<Layout> Transposed(const Layout& layout, const std::optional<Dims>& axes) {
  Layout view{.dtype = layout.dtype, .offset = layout.offset};
  const auto refusal = [&] {
    return Error(ErrorKind::kValue, fmt::format("axes {} must name each axis of {} once",
                                                ToString(*axes), ToString(layout.shape)));
  };
  if (axes && axes->size() != layout.shape.size()) return refusal();
  std::bitset<kMaxRank> taken;
  for (int i = 0; i < layout.rank(); ++i) {
    ARRAYD_ASSIGN_OR_RETURN(const int axis,
                            NormalizeAxis(axes ? (*axes)[i] : -1 - i, layout.rank()));
    if (taken[axis]) return refusal();
    taken[axis] = true;
    AppendAxis(view, layout.shape[axis], layout.strides[axis]);
  }
  return view;
}

absl::StatusOr<Reshaping> Reshaped(const Layout& layout, const Dims& shape, Order order) {
  if (order == Order::kKeep) return Error(ErrorKind::kValue, "the order must be C, F or A, not K");
  if (shape == layout.shape) return Reshaping{.layout = layout};
  order = ResolveAny(order, layout);
  Reshaping reshaping{.layout = {.dtype = layout.dtype, .offset = layout.offset}};
  ARRAYD_ASSIGN_OR_RETURN(reshaping.layout.shape, ResolvedShape(layout, shape));
  if (!CutIntoAxes(RunsOf(layout, order), order, reshaping.layout)) {
    reshaping.copy_first = order;
    ARRAYD_RETURN_IF_ERROR(MakeDense(reshaping.layout, order));
  }
  return reshaping;
}

absl::StatusOr<Layout> BroadcastTo(const Layout& layout, const Dims& shape) {
  ARRAYD_RETURN_IF_ERROR(CheckShape(shape, layout.dtype));
  if (!BroadcastsTo(layout.shape, shape)) {
    return Error(ErrorKind::kValue,
                 fmt::format("cannot broadcast {} to {}: only axes of length 1 stretch",
                             ToString(layout.shape), ToString(shape)));
  }
  return Layout{layout.dtype, shape, BroadcastStrides(layout, shape), layout.offset};
}

absl::StatusOr<Layout> Reinterpreted(const Layout& layout, DType dtype) {
  const auto refusal = [&](std::string_view rule) {
    return Error(ErrorKind::kValue,
                 fmt::format("cannot view {}{} with strides {} and offset {} as {}: {}",
                             Name(layout.dtype), ToString(layout.shape), ToString(layout.strides),
                             layout.offset, Name(dtype), rule));
  };
  const bool empty = layout.size() == 0;
  Layout view = layout;
  view.dtype = dtype;
  if (SizeOf(dtype) != SizeOf(layout.dtype)) {
    if (layout.rank() == 0) return refusal("a 0-d array must keep its element's size");
    if (!empty && layout.shape.back() != 1 && layout.strides.back() != SizeOf(layout.dtype)) {
      return refusal("the last axis must be contiguous");
    }
    const int64_t row_bytes = layout.shape.back() * SizeOf(layout.dtype);
    if (row_bytes % SizeOf(dtype) != 0) return refusal("the last axis must hold whole elements");
    view.shape.back() = row_bytes / SizeOf(dtype);
    view.strides.back() = SizeOf(dtype);
    ARRAYD_RETURN_IF_ERROR(CheckShape(view.shape, dtype));
  }

  // A misaligned number that places no element is replaced.
  const auto align = [dtype](int64_t& bytes, bool unused) {
    if (bytes % AlignmentOf(dtype) != 0 && unused) bytes = 0;
    return bytes % AlignmentOf(dtype) == 0;
  };
  bool aligned = align(view.offset, empty);
  for (int axis = 0; axis < view.rank(); ++axis) {
    aligned &= align(view.strides[axis], empty || view.shape[axis] == 1);
  }
  if (!aligned) return refusal("the elements would be misaligned");
  return view;
}

}  // namespace arrayd::model
