#include "server/session/computing.h"

#include <fmt/core.h>

#include <utility>

#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "server/ops/elementwise.h"
#include "server/ops/factorizations.h"
#include "server/ops/indexing.h"
#include "server/ops/products.h"
#include "server/ops/reductions.h"
#include "server/ops/user_kernels.h"

namespace arrayd::session {

namespace action = model::action;
using model::Layout;
using plan::NodePtr;
using plan::View;

namespace {

// Of the first operand, whose rights it has.
absl::Status YieldView(Call& call, Layout layout) {
  const model::Handle result = call.operation.results[0];
  engine::Engine::Retain(*call.first);
  if (call.read_only) call.session.handles.MakeReadOnly(result);
  call.session.handles.AddArray(result, {call.first, std::move(layout)});
  return absl::OkStatus();
}

absl::Status YieldAll(Call& call, const engine::Step::Nodes& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    call.session.handles.AddArray(call.operation.results[i],
                                  {call.step.Adopt(results[i]), results[i]->layout()});
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Yield(Call& call, absl::StatusOr<NodePtr> node) {
  ARRAYD_RETURN_IF_ERROR(node.status());
  if (call.out) {
    call.step.Write(*call.out, *std::move(node), call.author());
  } else {
    const Layout& layout = (*node)->layout();
    call.session.handles.AddArray(call.operation.results[0],
                                  {call.step.Adopt(*std::move(node)), layout});
  }
  return absl::OkStatus();
}

absl::Status RunRoutine(Call& call, const absl::StatusOr<model::RoutineTyping>& typing,
                        engine::Step::Binder bind) {
  ARRAYD_RETURN_IF_ERROR(typing.status());
  absl::InlinedVector<NodePtr, 2> operands;
  for (const plan::Source& operand : call.operands)
    operands.push_back(std::get<View>(operand).node);
  return YieldAll(call, call.step.Call(*typing, operands, bind));
}

absl::Status Run(Call& call, const action::Elementwise& action) {
  return Yield(call, ops::Elementwise(call.step, action.op, call.operands,
                                      call.out ? &call.out->layout : nullptr));
}

absl::Status Run(Call& call, const action::Copy& action) {
  if (!call.out) {
    ARRAYD_ASSIGN_OR_RETURN(Layout layout, model::InferCopy(call.array().layout, action));
    return Yield(call, call.step.Clone(call.array(), std::move(layout)));
  }
  ARRAYD_ASSIGN_OR_RETURN(NodePtr value,
                          plan::Assignment(call.step.origin, call.operands[0], call.out->layout));
  // Python follows `a[i] += b` with `a[i] = a[i]`.
  if (call.first == call.out->buffer && call.array().layout == call.out->layout) {
    return absl::OkStatus();
  }
  return Yield(call, std::move(value));
}

absl::Status Run(Call& call, const action::Reduce& action) {
  return Yield(call, ops::Reduce(call.step, call.step.origin, call.array(), action));
}

absl::Status Run(Call& call, const action::Fill& action) {
  const model::ArraySpec& spec = action.array;
  ARRAYD_ASSIGN_OR_RETURN(Layout layout, model::DenseLayout(spec.dtype, spec.shape, spec.order));
  // `empty` is zeros, which cost nothing if the array is overwritten first.
  const model::Scalar value = call.operands.empty() ? model::Scalar{false} : call.scalar();
  return Yield(call, plan::Fill(call.step.origin, value, std::move(layout)));
}

absl::Status Run(Call& call, const action::Range& action) {
  return Yield(call, plan::Range(call.step.origin, action, call.scalar(0), call.scalar(1)));
}

absl::Status Run(Call& call, const action::Reshape& action) {
  const View& source = call.array();
  ARRAYD_ASSIGN_OR_RETURN(model::Reshaping reshaping,
                          model::Reshaped(source.layout, action.shape, action.order));
  if (!reshaping.copy_first) return YieldView(call, std::move(reshaping.layout));
  ARRAYD_ASSIGN_OR_RETURN(Layout packed,
                          model::InferCopy(source.layout, {.order = *reshaping.copy_first}));
  engine::BufferPtr copy = call.step.Adopt(plan::Copy(call.step.origin, source, std::move(packed)));
  call.session.handles.AddArray(call.operation.results[0],
                                {std::move(copy), std::move(reshaping.layout)});
  return absl::OkStatus();
}

absl::Status Run(Call& call, const action::Transpose& action) {
  ARRAYD_ASSIGN_OR_RETURN(Layout layout, model::Transposed(call.array().layout, action.axes));
  return YieldView(call, std::move(layout));
}

absl::Status Run(Call& call, const action::Subscript& action) {
  const View& source = call.array();
  ARRAYD_ASSIGN_OR_RETURN(Layout layout, model::Sliced(source.layout, action.indices));
  if (!model::PicksOneElement(source.layout, action.indices))
    return YieldView(call, std::move(layout));
  return Yield(call, plan::Copy(call.step.origin, {source.node, layout}, {.dtype = layout.dtype}));
}

absl::Status Run(Call& call, const action::Matmul& /*action*/) {
  return Yield(call, ops::Matmul(call.step, call.array(), std::get<View>(call.operands[1])));
}

absl::Status Run(Call& call, const action::Factorize& action) {
  ARRAYD_ASSIGN_OR_RETURN(const engine::Step::Nodes results,
                          ops::Factorize(call.step, action, call.operands));
  return YieldAll(call, results);
}

absl::Status Run(Call& call, const action::CallKernel& action) {
  KnownKernels& known = call.session.kernels;
  ARRAYD_ASSIGN_OR_RETURN(const KnownKernels::Kernel* kernel, known.Get(action.function));
  if (const size_t count = kernel->verified->function().results.size();
      count != call.operation.results.size()) {
    return model::Error(
        model::ErrorKind::kValue,
        fmt::format("got {} result handles, but makes {}", call.operation.results.size(), count));
  }
  if (kernel->straight) {
    ARRAYD_ASSIGN_OR_RETURN(const engine::Step::Nodes results,
                            ops::FuseKernel(call.step, *kernel->straight, call.operands));
    return YieldAll(call, results);
  }
  ARRAYD_ASSIGN_OR_RETURN(const engine::Step::Nodes results,
                          ops::RunKernel(call.step, kernel->verified, call.operands,
                                         call.session.tenant.policy().kernel_steps));
  if (absl::StatusOr<engine::Outcome> end = call.step.Await(results); end.ok()) {
    known.NoteCall(call.step.origin.stream, std::move(end->events));
  }
  return YieldAll(call, results);
}

absl::Status Run(Call& call, const action::Take& /*action*/) {
  return Yield(call, ops::Take(call.step, call.array(), std::span(call.operands).subspan(1)));
}

absl::Status Run(Call& call, const action::Put& /*action*/) {
  return ops::Put(call.step, *call.out, std::span(call.operands).subspan(1), call.operands[0],
                  call.author());
}

absl::Status Run(Call& call, const action::ReduceSegments& action) {
  const Layout& source = call.array().layout;
  const View& starts = std::get<View>(call.operands[1]);
  ARRAYD_RETURN_IF_ERROR(action.Infer({&source, &starts.layout}).status());
  ops::CheckStarts(call.step, starts,
                   source.shape[*model::NormalizeAxis(action.axis, source.rank())]);
  return Run<action::ReduceSegments>(call, action);
}

absl::Status Run(Call& call, const action::Combine& action) {
  ARRAYD_RETURN_IF_ERROR(model::CheckCombining(action.op, call.out->layout.dtype));
  return ops::Put(call.step, *call.out, std::span(call.operands).subspan(1), call.operands[0],
                  call.author(), action.op);
}

}  // namespace arrayd::session
