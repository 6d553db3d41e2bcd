#include <fmt/core.h>

#include "proto/model/error.h"
#include "proto/model/infer.h"

namespace arrayd::model {

absl::Status CheckIndex(int64_t index, int axis, int64_t extent) {
  if (index >= -extent && index < extent) return absl::OkStatus();
  return Error(ErrorKind::kIndex, fmt::format("index {} is out of bounds for axis {} with size {}",
                                              index, axis, extent));
}

absl::StatusOr<Layout> InferTake(const Layout& source, std::span<const Layout* const> indices) {
  if (std::ssize(indices) > source.rank()) {
    return Error(ErrorKind::kIndex, fmt::format("too many indices: {} for an array of shape {}",
                                                indices.size(), ToString(source.shape)));
  }
  Dims shape;
  for (const Layout* index : indices) {
    if (!IsInteger(index->dtype)) {
      return Error(ErrorKind::kIndex, fmt::format("an array of indices must hold integers, not {}",
                                                  Name(index->dtype)));
    }
    absl::StatusOr<Dims> both = BroadcastShapes(shape, index->shape);
    if (!both.ok()) {
      return Error(ErrorKind::kIndex,
                   fmt::format("indices of shapes {} and {} do not broadcast together",
                               ToString(shape), ToString(index->shape)));
    }
    shape = *std::move(both);
  }
  // The daemon turns each into an int64 offset.
  ARRAYD_RETURN_IF_ERROR(CheckShape(shape, DType::kInt64));
  shape.insert(shape.end(), source.shape.begin() + indices.size(), source.shape.end());
  return DenseLayout(source.dtype, shape);
}

absl::StatusOr<Layout> InferPut(const Layout& target, std::span<const Layout* const> indices,
                                Argument values) {
  ARRAYD_ASSIGN_OR_RETURN(Layout picked, InferTake(target, indices));
  ARRAYD_RETURN_IF_ERROR(CheckAssignment(picked, values));
  // Any target that could not be filled with a scalar cannot be written at all.
  const Scalar zero{false};
  ARRAYD_RETURN_IF_ERROR(CheckAssignment(target, {.scalar = &zero}));
  return picked;
}

}  // namespace arrayd::model
