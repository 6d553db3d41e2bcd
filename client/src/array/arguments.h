#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "arrayd/operand.h"
#include "arrayd/shape.h"
#include "arrayd/stream.h"
#include "proto/model/layout.h"
#include "proto/model/scalar.h"

// From the public vocabulary to the model's. An enum that a cast put out of range throws.
namespace arrayd::client {

model::DType ToModel(DType dtype);
std::optional<model::DType> ToModel(std::optional<DType> dtype);
model::Order ToModel(Order order);

// For an argument that describes dense memory, which only c and fortran can.
model::Order DenseOrder(std::string_view caller, Order order);

inline model::Dims ToModel(const Shape& shape) { return {shape.begin(), shape.end()}; }
inline Shape ToShape(const model::Dims& dims) { return std::vector(dims.begin(), dims.end()); }
std::optional<model::Dims> ToModel(const Axes& axes);

inline model::Scalar ToModel(const Scalar& scalar) {
  return {scalar.value(), scalar.dtype() ? ToModel(scalar.dtype()) : std::nullopt};
}

// Saturates.
Deadline DeadlineAfter(std::chrono::nanoseconds timeout);

}  // namespace arrayd::client
