#include "proto/codec/function.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "arrayd/v1/kernel.pb.h"
#include "proto/model/error.h"

namespace arrayd::codec {
namespace {

absl::Status Refusal(std::string_view message) {
  return model::Error(model::ErrorKind::kValue, message);
}

// The enums have the wire's numbers.
template <class Enum>
absl::Status GetEnum(std::string_view type, int number, int first, int last, Enum& value) {
  if (number < first || number > last) {
    return Refusal(
        fmt::format("unknown {} {}: the known values are {} to {}", type, number, first, last));
  }
  value = static_cast<Enum>(number);
  return absl::OkStatus();
}

absl::Status Get(v1::DType wire, model::DType& dtype) {
  return GetEnum("dtype", wire, 1, model::kDTypes.size(), dtype);
}

absl::Status Get(const v1::KernelParameter& wire, ir::Parameter& parameter) {
  parameter.whole_rank = static_cast<int>(wire.whole_rank());
  return Get(wire.dtype(), parameter.dtype);
}

absl::Status Get(const v1::KernelVariable& wire, ir::Variable& variable) {
  ARRAYD_RETURN_IF_ERROR(Get(wire.dtype(), variable.dtype));
  ARRAYD_RETURN_IF_ERROR(
      GetEnum("role", wire.role(), 0, v1::KernelVariable::Role_MAX, variable.role));
  variable.parameter = static_cast<int>(wire.parameter());
  variable.axis = static_cast<int>(wire.axis());
  if (variable.role != ir::Variable::Role::kConstant) return absl::OkStatus();
  if (std::ssize(wire.value()) != model::SizeOf(variable.dtype)) {
    return Refusal(fmt::format("a constant of {} has {} bytes, not {}", model::Name(variable.dtype),
                               model::SizeOf(variable.dtype), wire.value().size()));
  }
  std::memcpy(variable.value.bytes.data(), wire.value().data(), wire.value().size());
  return absl::OkStatus();
}

absl::Status Get(const v1::KernelStatement& wire, ir::Statement& statement) {
  ARRAYD_RETURN_IF_ERROR(
      GetEnum("kind of statement", wire.kind(), 1, v1::KernelStatement::Kind_MAX, statement.kind));
  statement.target = static_cast<int>(wire.target());
  statement.inputs.assign(wire.inputs().begin(), wire.inputs().end());
  statement.source = static_cast<int>(wire.source());
  statement.label = static_cast<int>(wire.label());
  if (statement.kind != ir::Statement::Kind::kApply) return absl::OkStatus();
  return GetEnum("elementwise op", wire.op(), 1, model::kOps.size(), statement.op);
}

template <class Wire, class Part>
absl::Status GetAll(const google::protobuf::RepeatedPtrField<Wire>& wire,
                    std::vector<Part>& parts) {
  parts.reserve(wire.size());
  for (const Wire& each : wire) ARRAYD_RETURN_IF_ERROR(Get(each, parts.emplace_back()));
  return absl::OkStatus();
}

}  // namespace

std::string EncodeFunction(const ir::Function& function) {
  v1::KernelFunction wire;
  for (const ir::Parameter& parameter : function.parameters) {
    v1::KernelParameter& fields = *wire.add_parameters();
    fields.set_dtype(static_cast<v1::DType>(parameter.dtype));
    fields.set_whole_rank(parameter.whole_rank);
  }
  for (const ir::Variable& variable : function.variables) {
    v1::KernelVariable& fields = *wire.add_variables();
    fields.set_role(static_cast<v1::KernelVariable::Role>(variable.role));
    fields.set_dtype(static_cast<v1::DType>(variable.dtype));
    fields.set_parameter(variable.parameter);
    fields.set_axis(variable.axis);
    if (variable.role == ir::Variable::Role::kConstant) {
      fields.set_value(variable.value.bytes.data(), model::SizeOf(variable.dtype));
    }
  }
  for (const ir::Statement& statement : function.statements) {
    v1::KernelStatement& fields = *wire.add_statements();
    fields.set_kind(static_cast<v1::KernelStatement::Kind>(statement.kind));
    if (statement.kind == ir::Statement::Kind::kApply) {
      fields.set_op(static_cast<v1::Op>(statement.op));
    }
    fields.set_target(statement.target);
    fields.mutable_inputs()->Add(statement.inputs.begin(), statement.inputs.end());
    fields.set_source(statement.source);
    fields.set_label(statement.label);
  }
  wire.mutable_results()->Add(function.results.begin(), function.results.end());
  wire.mutable_labels()->Add(function.labels.begin(), function.labels.end());
  return wire.SerializeAsString();
}

absl::StatusOr<ir::Function> DecodeFunction(std::string_view bytes) {
  if (bytes.size() > ir::kMaxFunctionBytes) {
    return Refusal(fmt::format("the function has {} bytes, but the limit is {}", bytes.size(),
                               ir::kMaxFunctionBytes));
  }
  v1::KernelFunction wire;
  if (!wire.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return Refusal("the function is not a serialized KernelFunction");
  }
  ir::Function function;
  ARRAYD_RETURN_IF_ERROR(GetAll(wire.parameters(), function.parameters));
  ARRAYD_RETURN_IF_ERROR(GetAll(wire.variables(), function.variables));
  ARRAYD_RETURN_IF_ERROR(GetAll(wire.statements(), function.statements));
  function.results.assign(wire.results().begin(), wire.results().end());
  function.labels.assign(wire.labels().begin(), wire.labels().end());
  return function;
}

}  // namespace arrayd::codec
