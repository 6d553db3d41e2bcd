#include "proto/ir/call.h"

#include <fmt/core.h>

#include "proto/model/error.h"

namespace arrayd::ir {
namespace {

using model::ErrorKind;

absl::Status Check(const Parameter& parameter, const model::Argument& operand) {
  if (operand.array != nullptr && operand.array->dtype != parameter.dtype) {
    return model::Error(ErrorKind::kType,
                        fmt::format("must be {}, not {}", model::Name(parameter.dtype),
                                    model::Name(operand.array->dtype)));
  }
  const int rank = operand.array != nullptr ? operand.array->rank() : 0;
  if (parameter.whole_rank == 0 || parameter.whole_rank == rank) return absl::OkStatus();
  return model::Error(ErrorKind::kValue,
                      fmt::format("must have {} axes, not {}", parameter.whole_rank, rank));
}

}  // namespace

absl::StatusOr<CallTyping> InferCall(const Function& function,
                                     std::span<const model::Argument> operands) {
  if (operands.size() != function.parameters.size()) {
    return model::Error(ErrorKind::kType, fmt::format("got {} operands, but takes {}",
                                                      operands.size(), function.parameters.size()));
  }
  CallTyping typing;
  typing.scalars.resize(operands.size());
  model::Dims shape;
  absl::InlinedVector<const model::Layout*, 8> broadcast;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    if (const absl::Status status = Check(parameter, operands[i]); !status.ok()) {
      return model::InContext(fmt::format("operand {}", i), status);
    }
    if (operands[i].array == nullptr) {
      ARRAYD_ASSIGN_OR_RETURN(typing.scalars[i],
                              model::ToElement(*operands[i].scalar, parameter.dtype));
    } else if (parameter.whole_rank == 0) {
      ARRAYD_ASSIGN_OR_RETURN(shape, model::BroadcastShapes(shape, operands[i].array->shape));
      broadcast.push_back(operands[i].array);
    }
  }

  absl::InlinedVector<model::Dims, 4> strides;
  absl::InlinedVector<const model::Dims*, 4> each;
  strides.reserve(broadcast.size());
  for (const model::Layout* layout : broadcast) {
    each.push_back(&strides.emplace_back(model::BroadcastStrides(*layout, shape)));
  }
  typing.outer_to_inner = model::MemoryOrder(shape, each);
  for (const int result : function.results) {
    ARRAYD_ASSIGN_OR_RETURN(
        typing.results.emplace_back(),
        model::DenseLayout(function.variables[result].dtype, shape, typing.outer_to_inner));
  }
  return typing;
}

}  // namespace arrayd::ir
