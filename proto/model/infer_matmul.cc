#include <fmt/core.h>

#include "proto/model/error.h"
#include "proto/model/infer.h"

namespace arrayd::model {
namespace {

// A vector becomes a matrix with a new axis at `vector_axis`.
Layout AsMatrices(Layout layout, int vector_axis) {
  if (layout.rank() == 1) {
    layout.shape.insert(layout.shape.begin() + vector_axis, 1);
    layout.strides.insert(layout.strides.begin() + vector_axis, 0);
  }
  return layout;
}

Dims BatchOf(const Layout& matrices) { return {matrices.shape.begin(), matrices.shape.end() - 2}; }

void SpreadOver(const Dims& batch, Layout& matrices) {
  Dims shape = batch;
  shape.insert(shape.end(), matrices.shape.end() - 2, matrices.shape.end());
  matrices.strides = BroadcastStrides(matrices, shape);
  matrices.shape = std::move(shape);
}

}  // namespace

absl::StatusOr<MatmulTyping> InferMatmul(const Layout& a, const Layout& b) {
  const auto refusal = [&](std::string_view rule) {
    return Error(ErrorKind::kValue,
                 fmt::format("{} x {}: {}", ToString(a.shape), ToString(b.shape), rule));
  };
  if (a.rank() == 0 || b.rank() == 0) return refusal("each operand needs at least one axis");
  MatmulTyping typing{.a = AsMatrices(a, 0), .b = AsMatrices(b, 1)};
  const int64_t depth = typing.a.shape.back();
  if (const int64_t other = typing.b.shape[typing.b.rank() - 2]; other != depth) {
    return refusal(fmt::format("inner sizes {} and {} must match", depth, other));
  }
  const absl::StatusOr<Dims> batch = BroadcastShapes(BatchOf(typing.a), BatchOf(typing.b));
  if (!batch.ok()) return refusal("the leading axes must broadcast together");
  SpreadOver(*batch, typing.a);
  SpreadOver(*batch, typing.b);

  Dims shape = *batch;
  if (a.rank() > 1) shape.push_back(a.shape[a.rank() - 2]);
  if (b.rank() > 1) shape.push_back(b.shape.back());
  ARRAYD_ASSIGN_OR_RETURN(typing.result, DenseLayout(Promote(a.dtype, b.dtype), shape));
  ARRAYD_RETURN_IF_ERROR(CheckShape(typing.a.shape, typing.result.dtype));
  ARRAYD_RETURN_IF_ERROR(CheckShape(typing.b.shape, typing.result.dtype));
  return typing;
}

}  // namespace arrayd::model
