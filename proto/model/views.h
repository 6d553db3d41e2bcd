#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "absl/status/statusor.h"
#include "proto/model/layout.h"

// New layouts over the same buffer, with NumPy's strides and errors. From a layout that passes
// CheckLayout they make only layouts that pass it.
namespace arrayd::model {

// Python's start:stop:step.
struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};
using Index = std::variant<int64_t, Slice, NewAxis, Ellipsis>;

// NumPy's basic indexing.
absl::StatusOr<Layout> Sliced(const Layout& layout, std::span<const Index> indices);

// The same into `view`, which has no axes yet.
absl::Status Sliced(const Layout& layout, std::span<const Index> indices, Layout& view);

// Whether `indices` is one integer for each axis, for which NumPy gives a snapshot and not a view.
bool PicksOneElement(const Layout& layout, std::span<const Index> indices);

// Without `axes`, reverses them.
absl::StatusOr<Layout> Transposed(const Layout& layout, const std::optional<Dims>& axes);

struct Reshaping {
  // Set where strides cannot express the new shape: copy the array in this order first, and
  // `layout` then lies over the copy.
  std::optional<Order> copy_first;
  Layout layout;
};

// One extent may be -1. `order` is not kKeep.
absl::StatusOr<Reshaping> Reshaped(const Layout& layout, const Dims& shape, Order order);

absl::StatusOr<Layout> BroadcastTo(const Layout& layout, const Dims& shape);

// numpy.ndarray.view(dtype). A value error if the result would be misaligned.
absl::StatusOr<Layout> Reinterpreted(const Layout& layout, DType dtype);

}  // namespace arrayd::model
