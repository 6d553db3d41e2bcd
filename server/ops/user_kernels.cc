#include "server/ops/user_kernels.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "proto/ir/call.h"
#include "proto/ir/fault.h"
#include "proto/model/error.h"
#include "proto/model/plain.h"
#include "server/ops/elementwise.h"

namespace arrayd::ops {
namespace {

using model::DType;
using model::Layout;
using model::Scalar;
using plan::NodePtr;
using plan::Source;
using plan::View;

absl::StatusOr<ir::CallTyping> Infer(const ir::Function& function,
                                     std::span<const Source> operands) {
  absl::InlinedVector<model::Argument, 8> arguments;
  for (const Source& operand : operands) arguments.push_back(plan::ArgumentFor(operand));
  return ir::InferCall(function, arguments);
}

// Every value is a scalar or has the results' shape, since one that is broadcast would not fuse.
class Expansion {
 public:
  Expansion(engine::Step& step, const ir::Function& function, const ir::CallTyping& typing,
            std::span<const Source> operands)
      : step_(step), function_(function), typing_(typing), operands_(operands) {
    values_.resize(function.variables.size());
  }

  absl::StatusOr<engine::Step::Nodes> Run() && {
    for (const ir::Statement& statement : function_.statements) {
      ARRAYD_ASSIGN_OR_RETURN(values_[statement.target], Compute(statement));
    }
    engine::Step::Nodes results;
    for (size_t i = 0; i < function_.results.size(); ++i) {
      ARRAYD_ASSIGN_OR_RETURN(results.emplace_back(),
                              Spread(ValueOf(function_.results[i]), typing_.results[i].dtype));
    }
    return results;
  }

 private:
  const model::Dims& shape() const { return typing_.results[0].shape; }

  Source ValueOf(int position) const {
    const ir::Variable& variable = function_.variables[position];
    if (variable.role == ir::Variable::Role::kLocal) return values_[position];
    if (variable.role == ir::Variable::Role::kConstant) {
      return model::FromElement(variable.value.bytes.data(), variable.dtype);
    }
    const View* array = std::get_if<View>(&operands_[variable.parameter]);
    if (array == nullptr) {
      return model::FromElement(typing_.scalars[variable.parameter].bytes.data(), variable.dtype);
    }
    const Layout& layout = array->layout;
    if (variable.role == ir::Variable::Role::kExtent) {
      return Scalar{layout.shape[variable.axis], DType::kInt64};
    }
    if (layout.shape == shape()) return *array;
    return View{array->node,
                {layout.dtype, shape(), model::BroadcastStrides(layout, shape()), layout.offset}};
  }

  absl::StatusOr<Source> Compute(const ir::Statement& statement) {
    absl::InlinedVector<Source, model::kMaxArity> inputs;
    for (const int input : statement.inputs) inputs.push_back(ValueOf(input));
    const auto is_scalar = [](const Source& each) { return std::holds_alternative<Scalar>(each); };
    if (statement.kind == ir::Statement::Kind::kMove) {
      return Converted(inputs[0], function_.variables[statement.target].dtype);
    }
    // A statement's exponent has the dtype of the loop, but an array operation's is an integer.
    if (model::Info(statement.op).typing == model::Typing::kScale) {
      ARRAYD_ASSIGN_OR_RETURN(inputs[1], Converted(inputs[1], DType::kInt32));
    }
    // The planner needs an array, and would replace a power by some numbers with other operations.
    const bool is_power = statement.op == model::Op::kPow;
    const auto* exponent = is_power ? std::get_if<Scalar>(&inputs[1]) : nullptr;
    const bool is_replaced = exponent != nullptr && model::ExactPower(*exponent->dtype, *exponent);
    if (is_replaced || std::ranges::all_of(inputs, is_scalar)) {
      const int position = is_replaced ? 1 : 0;
      const DType dtype = function_.variables[statement.inputs[position]].dtype;
      ARRAYD_ASSIGN_OR_RETURN(const NodePtr filled, Spread(inputs[position], dtype));
      inputs[position] = plan::Whole(filled);
    }
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr node,
                            Elementwise(step_, statement.op, std::span(inputs), nullptr));
    return plan::Whole(node);
  }

  absl::StatusOr<Source> Converted(const Source& value, DType dtype) const {
    if (const auto* scalar = std::get_if<Scalar>(&value)) return model::Converted(*scalar, dtype);
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr converted, Spread(value, dtype));
    return plan::Whole(converted);
  }

  // A new value, laid out as the results are.
  absl::StatusOr<NodePtr> Spread(const Source& value, DType dtype) const {
    ARRAYD_ASSIGN_OR_RETURN(Layout layout,
                            model::DenseLayout(dtype, shape(), typing_.outer_to_inner));
    if (const View* view = std::get_if<View>(&value)) {
      return plan::Copy(step_.origin, *view, std::move(layout));
    }
    return plan::Fill(step_.origin, std::get<Scalar>(value), std::move(layout));
  }

  engine::Step& step_;
  const ir::Function& function_;
  const ir::CallTyping& typing_;
  std::span<const Source> operands_;
  std::vector<Source> values_;  // Of the locals.
};

// Whether the routine reads it from memory.
bool HasElements(const Source& operand) {
  const View* array = std::get_if<View>(&operand);
  return array != nullptr && array->layout.size() > 0;
}

// `in` has the operands that have elements.
kernels::UserKernel Bind(const ir::Function& function, const ir::CallTyping& typing,
                         std::span<const Source> operands, kernels::Bounds in) {
  const model::Dims& shape = typing.results[0].shape;
  kernels::Arguments space;
  for (const int axis : typing.outer_to_inner) space.shape.push_back(shape[axis]);
  kernels::UserKernel work;
  work.arguments.resize(operands.size());
  absl::InlinedVector<kernels::Operand*, 8> broadcast;
  for (size_t i = 0; i < operands.size(); ++i) {
    kernels::UserKernel::Argument& argument = work.arguments[i];
    argument.scalar = typing.scalars[i];
    const View* array = std::get_if<View>(&operands[i]);
    if (array == nullptr) continue;
    kernels::Bound bound{nullptr, &array->layout};
    if (HasElements(operands[i])) bound = in.front(), in = in.subspan(1);
    if (function.parameters[i].whole_rank > 0) {
      argument.array = {bound.data, bound.layout->strides};
      argument.extents = bound.layout->shape;
      // Only a stride that is used has been checked.
      for (size_t axis = 0; axis < argument.extents.size(); ++axis) {
        if (argument.extents[axis] == 1 || bound.data == nullptr) argument.array.strides[axis] = 0;
      }
      continue;
    }
    const model::Dims strides = model::BroadcastStrides(*bound.layout, shape);
    kernels::Operand& operand = space.operands.emplace_back();
    operand.data = bound.data;
    for (const int axis : typing.outer_to_inner) operand.strides.push_back(strides[axis]);
    broadcast.push_back(&argument.array);
  }
  kernels::CollapseAxes(space);
  work.shape = space.shape.empty() ? model::Dims{1} : space.shape;
  for (size_t i = 0; i < broadcast.size(); ++i) {
    *broadcast[i] = std::move(space.operands[i]);
    broadcast[i]->strides.resize(work.shape.size());
  }
  return work;
}

}  // namespace

absl::StatusOr<engine::Step::Nodes> FuseKernel(engine::Step& step, const ir::Function& straight,
                                               std::span<const Source> operands) {
  ARRAYD_ASSIGN_OR_RETURN(const ir::CallTyping typing, Infer(straight, operands));
  return Expansion(step, straight, typing, operands).Run();
}

absl::StatusOr<engine::Step::Nodes> RunKernel(engine::Step& step,
                                              const std::shared_ptr<const ir::Verified>& function,
                                              std::span<const Source> operands,
                                              int64_t most_steps) {
  ARRAYD_ASSIGN_OR_RETURN(const ir::CallTyping typing, Infer(function->function(), operands));
  model::RoutineTyping routine{.results = typing.results};
  absl::InlinedVector<NodePtr, 8> stored;
  std::vector<model::Dims> shapes(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const View* array = std::get_if<View>(&operands[i]);
    if (array == nullptr) continue;
    shapes[i] = array->layout.shape;
    if (!HasElements(operands[i])) continue;
    routine.operands.push_back({array->layout, array->layout.dtype});
    stored.push_back(array->node);
  }
  const bool reports = function->may_fail() && typing.results[0].size() > 0;
  if (reports) routine.results.push_back({DType::kUInt64});

  engine::Step::Nodes results =
      step.Call(routine, stored, [&](kernels::Bounds in, kernels::Bounds out) {
        kernels::UserKernel work = Bind(function->function(), typing, operands, in);
        work.function = function;
        work.most_steps = std::min(most_steps, int64_t{1} << 62);
        for (size_t i = 0; i < typing.results.size(); ++i) work.results.push_back(out[i].data);
        if (reports) work.status = out.back().data;
        return work;
      });
  if (reports) {
    step.Check(results.back(), 1,
               [function, shapes = std::move(shapes), most_steps](uint64_t word) {
                 return ir::DescribeFault(function->function(), word, shapes, most_steps);
               });
    results.pop_back();
  }
  return results;
}

}  // namespace arrayd::ops
