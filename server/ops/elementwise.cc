#include "server/ops/elementwise.h"

#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "server/ops/reductions.h"

namespace arrayd::ops {

using model::Op;
using plan::View;

absl::StatusOr<plan::NodePtr> Elementwise(engine::Step& step, Op op,
                                          std::span<plan::Source> operands,
                                          const model::Layout* out) {
  const bool trusts_second = op == Op::kPow || op == Op::kFloorDivide || op == Op::kRemainder;
  View* second = trusts_second ? std::get_if<View>(&operands[1]) : nullptr;
  if (second != nullptr && second->node->mapped &&
      (model::IsInteger(second->layout.dtype) || second->layout.dtype == model::DType::kBool)) {
    // An integer exponent or divisor is checked and then used, and must not change in between.
    ARRAYD_ASSIGN_OR_RETURN(*second, plan::Gathered(step.temporary(), *second));
    step.Stored(second->node, {second->layout, second->layout.dtype}).IgnoreError();
  }
  ARRAYD_ASSIGN_OR_RETURN(plan::NodePtr node, plan::Elementwise(step.origin, op, operands, out));
  if (op == Op::kPow && second != nullptr && node->pending() &&
      model::IsInteger(node->inputs()[1].cast_to) &&
      model::KindOf(second->layout.dtype) == model::Kind::kSigned) {
    ARRAYD_RETURN_IF_ERROR(CheckEach(step, *second, 0, uint64_t{1} << 63, [](int64_t worst) {
      // Inference refuses a negative scalar exponent, and has the words for it.
      const model::Scalar exponent{worst};
      const std::array<model::Argument, 2> power = {{{.scalar = &exponent}, {.scalar = &exponent}}};
      return model::InferElementwise(Op::kPow, power).status();
    }));
  }
  return node;
}

}  // namespace arrayd::ops
