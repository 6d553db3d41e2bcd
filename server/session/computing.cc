// The operations that make arrays out of arrays and scalars.
#include <utility>

#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "server/session/interpreter.h"
#include "server/session/reductions.h"

namespace arrayd::session {

namespace action = model::action;
using model::Layout;
using plan::NodePtr;
using plan::View;

namespace {

// An integer exponent or divisor is checked and then used, and must not change in between.
bool TrustsMappedOperand(model::Op op, std::span<const plan::Source> operands) {
  if (op != model::Op::kPow && op != model::Op::kFloorDivide && op != model::Op::kRemainder) {
    return false;
  }
  const View* second = std::get_if<View>(&operands[1]);
  return second != nullptr && second->node->changes_unseen() &&
         (model::IsInteger(second->layout.dtype) || second->layout.dtype == model::DType::kBool);
}

}  // namespace

absl::Status Interpreter::Run(const Call& call, const action::Elementwise& action) {
  if (!TrustsMappedOperand(action.op, call.operands)) return RunElementwise(call, action);
  Call settled = call;
  ARRAYD_ASSIGN_OR_RETURN(settled.operands[1], routines_.Unmapped(call.origin, call.array(1)));
  return RunElementwise(settled, action);
}

absl::Status Interpreter::RunElementwise(const Call& call, const action::Elementwise& action) {
  ARRAYD_ASSIGN_OR_RETURN(NodePtr node, plan::Elementwise(call.origin, action.op, call.operands,
                                                          call.out ? &call.out->layout : nullptr));
  if (node->pending() && node->op() == model::Op::kPow &&
      model::IsInteger(node->inputs()[1].cast_to)) {
    if (absl::Status status = CheckExponents(call); !status.ok()) node->Fail(std::move(status));
  }
  return Yield(call, std::move(node));
}

absl::Status Interpreter::CheckExponents(const Call& call) {
  const View* exponents = std::get_if<View>(&call.operands[1]);
  if (exponents == nullptr || model::KindOf(exponents->layout.dtype) != model::Kind::kSigned) {
    return absl::OkStatus();
  }
  ARRAYD_ASSIGN_OR_RETURN(const model::Scalar exponent,
                          routines_.Extreme(call.origin, *exponents, model::ReduceOp::kMin));
  // Inference refuses a negative scalar exponent, and has the words for it.
  const std::array<model::Argument, 2> power = {{{.scalar = &exponent}, {.scalar = &exponent}}};
  return model::InContext(call.origin.name,
                          model::InferElementwise(model::Op::kPow, power).status());
}

absl::Status Interpreter::Run(const Call& call, const action::Copy& action) {
  if (!call.out) {
    ARRAYD_ASSIGN_OR_RETURN(Layout layout, model::InferCopy(call.array().layout, action));
    return Yield(call, copies_.Clone(call.origin, call.array(), std::move(layout)));
  }
  ARRAYD_ASSIGN_OR_RETURN(NodePtr value,
                          plan::Assignment(call.origin, call.operands[0], call.out->layout));
  // Python follows `a[i] += b` with `a[i] = a[i]`.
  const View* source = std::get_if<View>(call.operands.data());
  if (source != nullptr && source->node == call.out->node && source->layout == call.out->layout) {
    return absl::OkStatus();
  }
  return Yield(call, std::move(value));
}

absl::Status Interpreter::Run(const Call& call, const action::Reduce& action) {
  return Yield(call, Reduce(evaluator_, call.origin, call.array(), action));
}

absl::Status Interpreter::Run(const Call& call, const action::Fill& action) {
  const model::ArraySpec& spec = action.array;
  ARRAYD_ASSIGN_OR_RETURN(Layout layout, model::DenseLayout(spec.dtype, spec.shape, spec.order));
  // `empty` is zeros, which cost nothing if the array is overwritten first.
  const model::Scalar value = call.operands.empty() ? model::Scalar{false} : call.scalar();
  return Yield(call, plan::Fill(call.origin, value, std::move(layout)));
}

absl::Status Interpreter::Run(const Call& call, const action::Range& action) {
  return Yield(call, plan::Range(call.origin, action, call.scalar(0), call.scalar(1)));
}

absl::Status Interpreter::Run(const Call& call, const action::Reshape& action) {
  const View& source = call.array();
  ARRAYD_ASSIGN_OR_RETURN(model::Reshaping reshaping,
                          model::Reshaped(source.layout, action.shape, action.order));
  if (!reshaping.copy_first) return Yield(call, View{source.node, std::move(reshaping.layout)});
  ARRAYD_ASSIGN_OR_RETURN(Layout packed,
                          model::InferCopy(source.layout, {.order = *reshaping.copy_first}));
  const NodePtr copy = plan::Copy(call.origin, source, std::move(packed));
  ARRAYD_RETURN_IF_ERROR(Yield(call, View{copy, std::move(reshaping.layout)}));
  evaluator_.Adopt(copy);
  return absl::OkStatus();
}

absl::Status Interpreter::Run(const Call& call, const action::Transpose& action) {
  ARRAYD_ASSIGN_OR_RETURN(Layout layout, model::Transposed(call.array().layout, action.axes));
  return Yield(call, View{call.array().node, std::move(layout)});
}

absl::Status Interpreter::Run(const Call& call, const action::Subscript& action) {
  const View& source = call.array();
  ARRAYD_ASSIGN_OR_RETURN(Layout layout, model::Sliced(source.layout, action.indices));
  View view{source.node, std::move(layout)};
  if (!model::PicksOneElement(source.layout, action.indices)) return Yield(call, std::move(view));
  return Yield(call, plan::Copy(call.origin, view, {.dtype = view.layout.dtype}));
}

absl::Status Interpreter::Run(const Call& call, const action::Take& /*action*/) {
  return Yield(call,
               routines_.Take(call.origin, call.array(), std::span(call.operands).subspan(1)));
}

absl::Status Interpreter::Run(const Call& call, const action::Put& /*action*/) {
  ARRAYD_ASSIGN_OR_RETURN(
      const Routines::Outcome outcome,
      routines_.Put(call.origin, *call.out, std::span(call.operands).subspan(1), call.operands[0]));
  write_error_.Update(outcome.status);
  return absl::OkStatus();
}

absl::Status Interpreter::Run(const Call& call, const action::Accumulate& action) {
  return Yield(call, routines_.Accumulate(call.origin, call.array(), action));
}

absl::Status Interpreter::Run(const Call& call, const action::Nonzero& action) {
  return Yield(call, routines_.Nonzero(call.origin, call.array(), action));
}

absl::Status Interpreter::Run(const Call& call, const action::Compress& action) {
  return Yield(call, routines_.Compress(call.origin, call.array(0), call.array(1), action));
}

absl::Status Interpreter::Run(const Call& call, const action::Matmul& /*action*/) {
  return Yield(call, routines_.Matmul(call.origin, call.array(0), call.array(1)));
}

absl::Status Interpreter::Run(const Call& call, const action::Sort& action) {
  return Yield(call, routines_.Sort(call.origin, call.array(), action));
}

absl::Status Interpreter::Run(const Call& call, const action::Search& action) {
  return Yield(call, routines_.Search(call.origin, call.array(0), call.array(1), action));
}

absl::Status Interpreter::Run(const Call& call, const action::Bincount& action) {
  const View* weights = call.operands.size() > 1 ? &call.array(1) : nullptr;
  return Yield(call, routines_.Bincount(call.origin, call.array(), weights, action));
}

}  // namespace arrayd::session
