#pragma once

#include "server/session/call.h"

// The operations that make or write arrays out of arrays and scalars.
namespace arrayd::session {

absl::Status Run(Call& call, const model::action::Elementwise& action);
absl::Status Run(Call& call, const model::action::Copy& action);
absl::Status Run(Call& call, const model::action::Reduce& action);
absl::Status Run(Call& call, const model::action::Fill& action);
absl::Status Run(Call& call, const model::action::Range& action);
absl::Status Run(Call& call, const model::action::Reshape& action);
absl::Status Run(Call& call, const model::action::Transpose& action);
absl::Status Run(Call& call, const model::action::Subscript& action);
absl::Status Run(Call& call, const model::action::Take& action);
absl::Status Run(Call& call, const model::action::Put& action);
absl::Status Run(Call& call, const model::action::Combine& action);
absl::Status Run(Call& call, const model::action::ReduceSegments& action);
absl::Status Run(Call& call, const model::action::Matmul& action);
absl::Status Run(Call& call, const model::action::Factorize& action);
absl::Status Run(Call& call, const model::action::CallKernel& action);

// Gives the client its handle over a new value, or writes that to `out`.
absl::Status Yield(Call& call, absl::StatusOr<plan::NodePtr> node);

absl::Status RunRoutine(Call& call, const absl::StatusOr<model::RoutineTyping>& typing,
                        engine::Step::Binder bind);

template <model::IsRoutine Routine>
absl::Status Run(Call& call, const Routine& routine) {
  model::Layouts layouts;
  for (const plan::Source& operand : call.operands)
    layouts.push_back(&std::get<plan::View>(operand).layout);
  return RunRoutine(call, routine.Infer(layouts), [&](kernels::Bounds in, kernels::Bounds out) {
    return kernels::Bind(routine, in, out);
  });
}

}  // namespace arrayd::session
