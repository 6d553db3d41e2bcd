#include "tests/functions/interpreter.h"

#include <algorithm>

#include "proto/ir/fault.h"
#include "proto/ir/verifier.h"
#include "tests/reference/arithmetic.h"

namespace arrayd::reference {
namespace {

using Kind = ir::Statement::Kind;
using Role = ir::Variable::Role;

bool IsCertain(const Value& value) { return value.tolerance == 0 && value.leeway == Leeway::kNone; }

Value Anything(DType dtype) { return {.dtype = dtype, .leeway = Leeway::kAnything}; }

Value Loaded(const Value& value) {
  return value.dtype == DType::kBool ? FromBool(IsTrue(value)) : value;
}

// The reference keeps neither the sign nor the payload of a NaN.
bool SeesInsideNan(Op op) { return op == Op::kSignbit || op == Op::kCopysign || model::IsDraw(op); }

class Interpreter {
 public:
  Interpreter(const ir::Function& function, std::span<const Array> arguments, int64_t element,
              int64_t most_steps)
      : function_(function), arguments_(arguments), most_steps_(most_steps) {
    for (const ir::Variable& variable : function.variables) {
      Value value = FromInteger(variable.dtype, 0);
      if (variable.role == Role::kArgument) value = arguments[variable.parameter][element];
      if (variable.role == Role::kConstant) {
        value = Decode(variable.dtype, variable.value.bytes.data());
      }
      if (variable.role == Role::kExtent) {
        value.integer = arguments[variable.parameter].shape()[variable.axis];
      }
      values_.push_back(Loaded(value));
    }
  }

  ElementRun Run() && {
    RunUntilEnd(0);
    for (const int result : function_.results) run_.results.push_back(values_[result]);
    return std::move(run_);
  }

 private:
  static constexpr int kWentOn = -1;
  static constexpr int kStopped = 2 * ir::kMaxNesting;

  const ir::Statement& at(int position) const { return function_.statements[position]; }

  // The next kElse or kEnd of the scope in which `position` lies.
  int Skip(int position) const {
    for (int depth = 0;; ++position) {
      const Kind kind = at(position).kind;
      if (depth == 0 && (kind == Kind::kElse || kind == Kind::kEnd)) return position;
      depth += static_cast<int>(at(position).opens_scope()) - static_cast<int>(kind == Kind::kEnd);
    }
  }
  int EndOf(int opener) const {
    const int next = Skip(opener + 1);
    return at(next).kind == Kind::kElse ? Skip(next + 1) : next;
  }

  int64_t StepsOfTurn(int loop) const {
    int64_t steps = 0;
    for (int position = loop, end = EndOf(loop); position < end; ++position) {
      if (position != loop && at(position).kind == Kind::kLoop) position = EndOf(position);
      steps += ir::StepsIn(function_, at(position));
    }
    return steps;
  }

  // These give how many scopes are still to be left beyond this one.
  int RunUntilEnd(int position) {
    for (; position < std::ssize(function_.statements); ++position) {
      const ir::Statement& statement = at(position);
      if (statement.kind == Kind::kElse || statement.kind == Kind::kEnd) break;
      if (statement.kind == Kind::kLeave) return statement.source;
      if (statement.kind == Kind::kFail) return Fail(ir::FaultWord(position));
      if (statement.assigns()) {
        if (Assign(position) != kWentOn) return kStopped;
        continue;
      }
      if (const int left = RunScope(position); left > 0) return left - 1;
      position = EndOf(position);
    }
    return kWentOn;
  }

  int RunScope(int opener) {
    if (at(opener).kind == Kind::kLoop) {
      for (const int64_t steps = StepsOfTurn(opener);;) {
        run_.steps += steps;
        if (run_.steps > most_steps_) return Fail(ir::FaultWord(opener));
        if (const int left = RunUntilEnd(opener + 1); left != kWentOn) return left;
      }
    }
    if (at(opener).kind == Kind::kBlock) return RunUntilEnd(opener + 1);
    const Value& condition = values_[at(opener).inputs[0]];
    if (!IsCertain(condition)) return GiveUp();
    if (IsTrue(condition)) return RunUntilEnd(opener + 1);
    const int next = Skip(opener + 1);
    return at(next).kind == Kind::kElse ? RunUntilEnd(next + 1) : kWentOn;
  }

  int Assign(int position) {
    const ir::Statement& statement = at(position);
    std::vector<Value> inputs;
    for (const int input : statement.inputs) inputs.push_back(values_[input]);
    Value& target = values_[statement.target];
    if (statement.kind == Kind::kMove && inputs[0].dtype == target.dtype) {
      target = inputs[0];
    } else if (!std::ranges::all_of(inputs, IsCertain)) {
      if (statement.kind == Kind::kGather) return GiveUp();
      target = Anything(target.dtype);
    } else if (statement.kind == Kind::kMove) {
      target = Cast(inputs[0], target.dtype);
    } else if (statement.kind == Kind::kApply) {
      const bool is_open = SeesInsideNan(statement.op) && std::ranges::any_of(inputs, HasNan);
      target = is_open ? Anything(target.dtype) : Apply(statement.op, inputs);
    } else {
      return Gather(position, inputs, target);
    }
    return kWentOn;
  }

  int Gather(int position, std::span<const Value> indices, Value& target) {
    const Array& array = arguments_[at(position).source];
    int64_t element = 0;
    for (int axis = 0; axis < array.rank(); ++axis) {
      const auto index = static_cast<int64_t>(indices[axis].integer);
      const int64_t extent = array.shape()[axis];
      if (index < -extent || index >= extent) return Fail(ir::FaultWord(position, axis, index));
      element = element * extent + (index < 0 ? index + extent : index);
    }
    target = Loaded(array[element]);
    return kWentOn;
  }

  int Fail(uint64_t word) {
    run_.fault = word;
    return kStopped;
  }
  int GiveUp() {
    run_.is_certain = false;
    return kStopped;
  }

  const ir::Function& function_;
  std::span<const Array> arguments_;
  int64_t most_steps_;
  std::vector<Value> values_;
  ElementRun run_;
};

}  // namespace

ElementRun RunElement(const ir::Function& function, std::span<const Array> arguments,
                      int64_t element, int64_t most_steps) {
  return Interpreter(function, arguments, element, most_steps).Run();
}

}  // namespace arrayd::reference
