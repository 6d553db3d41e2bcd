#pragma once

#include "proto/model/routines/routine.h"

namespace arrayd::model::action {

// numpy.matmul. It needs each operand as one matrix or a stack of them.
struct Matmul {
  static constexpr const char* kWire = "matmul";
  static constexpr std::tuple<> kFields{};
  static constexpr Arity kArity{2, 2};

  static std::string_view name() { return "matmul"; }

  static absl::StatusOr<RoutineTyping> Infer(const Layouts& operands) {
    const Layout& a = *operands[0];
    const Layout& b = *operands[1];
    const auto refusal = [&](std::string_view rule) {
      return Error(ErrorKind::kValue,
                   fmt::format("{} x {}: {}", ToString(a.shape), ToString(b.shape), rule));
    };
    if (a.rank() == 0 || b.rank() == 0) return refusal("each operand needs at least one axis");
    const DType dtype = Promote(a.dtype, b.dtype);
    RoutineTyping typing{{{AsMatrices(a, 0), dtype}, {AsMatrices(b, 1), dtype}}};
    const Layout& left = typing.operands[0].view;
    const Layout& right = typing.operands[1].view;
    if (const int64_t depth = right.shape[right.rank() - 2]; depth != left.shape.back()) {
      return refusal(fmt::format("inner sizes {} and {} must match", left.shape.back(), depth));
    }
    absl::StatusOr<Dims> shape = Batch(left, right);
    if (!shape.ok()) return refusal("the leading axes must broadcast together");
    ARRAYD_RETURN_IF_ERROR(CheckShape(Stacked(*shape, left), dtype));
    ARRAYD_RETURN_IF_ERROR(CheckShape(Stacked(*shape, right), dtype));
    if (a.rank() > 1) shape->push_back(a.shape[a.rank() - 2]);
    if (b.rank() > 1) shape->push_back(b.shape.back());
    ARRAYD_ASSIGN_OR_RETURN(typing.results.emplace_back(), DenseLayout(dtype, *shape));
    return typing;
  }

  // A vector becomes a matrix with a new axis at `vector_axis`.
  static Layout AsMatrices(Layout layout, int vector_axis) {
    if (layout.rank() == 1) {
      layout.shape.insert(layout.shape.begin() + vector_axis, 1);
      layout.strides.insert(layout.strides.begin() + vector_axis, 0);
    }
    return layout;
  }

  static absl::StatusOr<Dims> Batch(const Layout& a, const Layout& b) {
    return BroadcastShapes(Dims(a.shape.begin(), a.shape.end() - 2),
                           Dims(b.shape.begin(), b.shape.end() - 2));
  }

  // The shape of `matrices` when they are spread over a batch.
  static Dims Stacked(Dims batch, const Layout& matrices) {
    batch.insert(batch.end(), matrices.shape.end() - 2, matrices.shape.end());
    return batch;
  }
};

}  // namespace arrayd::model::action
