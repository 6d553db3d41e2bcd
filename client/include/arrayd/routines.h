// NumPy's functions that are neither elementwise nor methods of an array.
#pragma once

#include <optional>

#include "arrayd/array.h"
#include "arrayd/dtype.h"
#include "arrayd/operand.h"
#include "arrayd/pool.h"
#include "arrayd/shape.h"

namespace arrayd {

// How a new array differs from its prototype: `zeros_like(x, {.dtype = DType::int8})`.
struct LikeOptions {
  std::optional<DType> dtype = std::nullopt;
  Order order = Order::keep;
  std::optional<Shape> shape = std::nullopt;
  // The prototype is no operand, so its pool is not inherited.
  Pool pool = {};
};

Array empty_like(const Array& prototype, const LikeOptions& options = {});
Array zeros_like(const Array& prototype, const LikeOptions& options = {});
Array ones_like(const Array& prototype, const LikeOptions& options = {});
// An array as `value` broadcasts.
Array full_like(const Array& prototype, const Operand& value, const LikeOptions& options = {});

// Views. `axes` count in the result of expand_dims; by default flip reverses every axis.
Array expand_dims(const Array& a, const Axes& axes);
Array flip(const Array& a, const Axes& axes = {});

// Without axes, rolls the elements in C order. `shifts` and `axes` broadcast together.
Array roll(const Array& a, const Shape& shifts, const Axes& axes = {});

// A valid `out` takes the result by a same-kind cast, and may overlap the operands.
Array matmul(const Array& a, const Array& b, const Array& out = {});

// Sums over the last axis of `a` and the last but one of `b`, or multiplies if either has no axes.
// As in NumPy, a number is not weak here, and a valid `out` must be C-contiguous and have exactly
// the result's dtype and shape.
Array dot(const Operand& a, const Operand& b, const Array& out = {});

}  // namespace arrayd
