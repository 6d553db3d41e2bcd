#include <fmt/core.h>

#include "proto/model/error.h"
#include "proto/model/infer.h"

namespace arrayd::model {
namespace {

absl::Status CheckVector(std::string_view role, const Layout& layout) {
  if (layout.rank() == 1) return absl::OkStatus();
  return Error(ErrorKind::kValue,
               fmt::format("{} must have one axis, not shape {}", role, ToString(layout.shape)));
}

}  // namespace

absl::StatusOr<Layout> InferSort(const Layout& source, const action::Sort& sort) {
  ARRAYD_ASSIGN_OR_RETURN(const int sorted_axis, NormalizeAxis(sort.axis, source.rank()));
  Axes nesting;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (axis != sorted_axis) nesting.push_back(axis);
  }
  nesting.push_back(sorted_axis);
  return DenseLayout(sort.positions ? DType::kInt64 : source.dtype, source.shape, nesting);
}

absl::StatusOr<SearchTyping> InferSearch(const Layout& sorted, const Layout& keys) {
  ARRAYD_RETURN_IF_ERROR(CheckVector("the sorted array", sorted));
  SearchTyping typing{.common = Promote(sorted.dtype, keys.dtype)};
  ARRAYD_RETURN_IF_ERROR(CheckShape(sorted.shape, typing.common));
  ARRAYD_RETURN_IF_ERROR(CheckShape(keys.shape, typing.common));
  ARRAYD_ASSIGN_OR_RETURN(typing.result, DenseLayout(DType::kInt64, keys.shape));
  return typing;
}

absl::StatusOr<Layout> InferBincount(const Layout& indices, const Layout* weights,
                                     const action::Bincount& bincount) {
  ARRAYD_RETURN_IF_ERROR(CheckVector("the indices", indices));
  if (!IsInteger(indices.dtype) && indices.dtype != DType::kBool) {
    return Error(ErrorKind::kType,
                 fmt::format("the indices must be integers, not {}", Name(indices.dtype)));
  }
  // The daemon widens both operands to 8 bytes.
  ARRAYD_RETURN_IF_ERROR(CheckShape(indices.shape, DType::kInt64));
  if (weights == nullptr) return DenseLayout(DType::kInt64, {bincount.bins});
  if (weights->shape != indices.shape) {
    return Error(ErrorKind::kValue,
                 fmt::format("weights of shape {} must match indices of shape {}",
                             ToString(weights->shape), ToString(indices.shape)));
  }
  if (KindOf(weights->dtype) == Kind::kComplex) {
    return Error(ErrorKind::kType,
                 fmt::format("the weights must be real, not {}", Name(weights->dtype)));
  }
  return DenseLayout(DType::kFloat64, {bincount.bins});
}

}  // namespace arrayd::model
