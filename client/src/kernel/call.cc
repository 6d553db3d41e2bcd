#include "client/src/kernel/call.h"

#include <algorithm>

#include "client/src/array/arguments.h"
#include "client/src/array/results.h"
#include "client/src/transport/errors.h"
#include "proto/ir/call.h"
#include "proto/ir/verifier.h"

namespace arrayd::client::kernel {

ArgumentType TypeOf(const Operand& operand) {
  if (operand.scalar() != nullptr) return ArgumentType::Of(ToModel(*operand.scalar()));
  const model::Layout& layout = Access::Glance("kernel", *operand.array())->layout;
  return {.dtype = layout.dtype, .rank = static_cast<uint8_t>(layout.rank())};
}

absl::InlinedVector<Array, 2> Call(const Built& kernel, std::span<const Operand> operands) {
  const ir::Function& function = kernel.verified->function();
  const std::string_view name = function.labels[0];
  const auto first = std::ranges::find_if(operands, &Operand::array);
  if (first == operands.end()) {
    Throw(name, model::ErrorKind::kType, "at least one operand must be an array");
  }
  Placement placement(*Access::State(name, *first->array()));
  model::Operation operation{.action = model::action::CallKernel{kernel.bytes}};
  absl::InlinedVector<model::Scalar, 8> numbers(operands.size());
  absl::InlinedVector<model::Argument, 8> arguments(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (const Array* array = operands[i].array()) {
      arguments[i].array = &AddOperand(name, placement, *array, operation);
    } else {
      numbers[i] = ToModel(*operands[i].scalar());
      arguments[i].scalar = &numbers[i];
      operation.operands.emplace_back(numbers[i]);
    }
  }
  ir::CallTyping typing = Check(name, ir::InferCall(function, arguments));
  absl::InlinedVector<Array, 2> results(typing.results.size());
  MakeArrays(placement, operation, std::span(typing.results), std::span(results));
  for (Array& result : results) result = AsScalarIfZeroDimensional(std::move(result));
  return results;
}

std::string ToString(const Built& kernel) { return ir::ToString(kernel.verified->function()); }

}  // namespace arrayd::client::kernel
