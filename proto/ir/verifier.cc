#include "proto/ir/verifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "proto/ir/cost.h"
#include "proto/model/error.h"

namespace arrayd::ir {
namespace {

using model::DType;
using Kind = Statement::Kind;
using Role = Variable::Role;

// Beside what a turn's statements take.
constexpr int kStepsOfTurning = 4;

template <class... Values>
absl::Status Refusal(fmt::format_string<Values...> message, Values&&... values) {
  return model::Error(model::ErrorKind::kValue,
                      fmt::format(message, std::forward<Values>(values)...));
}

absl::Status CheckCount(std::string_view what, size_t count, size_t most) {
  if (count <= most) return absl::OkStatus();
  return Refusal("it has {} {}, but the limit is {}", count, what, most);
}

absl::Status CheckPosition(std::string_view what, int position, size_t count) {
  if (position >= 0 && std::cmp_less(position, count)) return absl::OkStatus();
  return Refusal("there is no {} {}", what, static_cast<unsigned>(position));
}

std::string KeyOf(const Function& function) {
  std::string key;
  // Every number is within a limit by now.
  const auto add = [&](auto... numbers) {
    for (const auto number : {static_cast<uint16_t>(numbers)...}) {
      key.append(reinterpret_cast<const char*>(&number), sizeof(number));
    }
  };
  add(function.parameters.size(), function.variables.size(), function.results.size());
  for (const Parameter& parameter : function.parameters) add(parameter.dtype, parameter.whole_rank);
  for (const Variable& variable : function.variables) {
    add(variable.role, variable.dtype, variable.parameter, variable.axis);
    if (variable.role != Role::kConstant) continue;
    key.append(reinterpret_cast<const char*>(variable.value.bytes.data()),
               model::SizeOf(variable.dtype));
  }
  for (const int result : function.results) add(result);
  for (const Statement& statement : function.statements) {
    add(statement.kind, statement.op, statement.target, statement.source, statement.inputs.size());
    for (const int input : statement.inputs) add(input);
  }
  return key;
}

}  // namespace

// It also resets each field that means nothing, so that nobody after it can meet an unchecked one.
class Verifier {
 public:
  explicit Verifier(Function function) { verified_.function_ = std::move(function); }

  absl::StatusOr<std::shared_ptr<const Verified>> Run() && {
    ARRAYD_RETURN_IF_ERROR(CheckSizes());
    for (size_t i = 0; i < function_.variables.size(); ++i) {
      if (const absl::Status status = Check(function_.variables[i]); !status.ok()) {
        return model::InContext(fmt::format("variable {}", i), status);
      }
    }
    for (const int result : function_.results) ARRAYD_RETURN_IF_ERROR(CheckVariable(result));
    verified_.facts_.resize(function_.statements.size());
    for (; position_ < std::ssize(function_.statements); ++position_) {
      if (const absl::Status status = Check(function_.statements[position_]); !status.ok()) {
        return model::InContext(fmt::format("statement {}", position_), status);
      }
    }
    if (!scopes_.empty()) return Refusal("statement {}: its scope has no end", scopes_.back());
    verified_.key_ = KeyOf(function_);
    return std::make_shared<const Verified>(std::move(verified_));
  }

 private:
  absl::Status CheckSizes() const {
    ARRAYD_RETURN_IF_ERROR(CheckCount("statements", function_.statements.size(), kMaxStatements));
    ARRAYD_RETURN_IF_ERROR(CheckCount("variables", function_.variables.size(), kMaxVariables));
    ARRAYD_RETURN_IF_ERROR(CheckCount("parameters", function_.parameters.size(), kMaxParameters));
    ARRAYD_RETURN_IF_ERROR(CheckCount("results", function_.results.size(), kMaxResults));
    ARRAYD_RETURN_IF_ERROR(CheckCount("labels", function_.labels.size(), kMaxStatements + 1));
    if (function_.results.empty()) return Refusal("it has no result");
    if (function_.labels.empty()) return Refusal("it has no label to name it");
    for (const std::string& label : function_.labels) {
      ARRAYD_RETURN_IF_ERROR(CheckCount("bytes in a label", label.size(), kMaxLabelBytes));
    }
    for (const Parameter& parameter : function_.parameters) {
      ARRAYD_RETURN_IF_ERROR(CheckCount(
          "axes in a whole array", static_cast<unsigned>(parameter.whole_rank), kMaxWholeRank));
    }
    return absl::OkStatus();
  }

  absl::Status Check(Variable& variable) const {
    if (variable.role != Role::kExtent) variable.axis = 0;
    if (variable.role != Role::kConstant) variable.value = {};
    if (variable.role == Role::kLocal || variable.role == Role::kConstant) {
      variable.parameter = 0;
      std::byte& first = variable.value.bytes[0];
      if (variable.dtype == DType::kBool && first != std::byte{0}) first = std::byte{1};
      return absl::OkStatus();
    }
    ARRAYD_RETURN_IF_ERROR(
        CheckPosition("parameter", variable.parameter, function_.parameters.size()));
    const Parameter& parameter = function_.parameters[variable.parameter];
    if (variable.role == Role::kExtent) {
      ARRAYD_RETURN_IF_ERROR(CheckPosition("axis", variable.axis, parameter.whole_rank));
      return Expect("an extent", variable.dtype, DType::kInt64);
    }
    if (parameter.whole_rank > 0) return Refusal("a whole parameter has no one element");
    return Expect("the argument", variable.dtype, parameter.dtype);
  }

  absl::Status Check(Statement& statement) {
    ARRAYD_RETURN_IF_ERROR(CheckPosition("label", statement.label, function_.labels.size()));
    if (statement.kind != Kind::kApply) statement.op = Statement{}.op;
    if (statement.kind != Kind::kGather && statement.kind != Kind::kLeave) statement.source = 0;
    if (!statement.assigns()) statement.target = 0;
    ARRAYD_ASSIGN_OR_RETURN(const int inputs, InputsOf(statement));
    if (std::ssize(statement.inputs) != inputs) {
      return Refusal("it has {} inputs, but takes {}", statement.inputs.size(), inputs);
    }
    for (const int input : statement.inputs) ARRAYD_RETURN_IF_ERROR(CheckVariable(input));
    ARRAYD_RETURN_IF_ERROR(statement.assigns() ? CheckAssignment(statement)
                                               : CheckControl(statement));
    (loops_.empty() ? verified_.steps_outside_loops_ : verified_.facts_[loops_.back()].steps) +=
        StepsIn(function_, statement);
    verified_.has_loops_ |= statement.kind == Kind::kLoop;
    verified_.may_fail_ |= statement.kind == Kind::kLoop || statement.kind == Kind::kGather ||
                           statement.kind == Kind::kFail;
    return absl::OkStatus();
  }

  absl::StatusOr<int> InputsOf(const Statement& statement) const {
    if (statement.kind == Kind::kApply) return model::Info(statement.op).arity;
    if (statement.kind == Kind::kMove || statement.kind == Kind::kIf) return 1;
    if (statement.kind != Kind::kGather) return 0;
    ARRAYD_RETURN_IF_ERROR(
        CheckPosition("parameter", statement.source, function_.parameters.size()));
    const int rank = function_.parameters[statement.source].whole_rank;
    if (rank == 0) return Refusal("parameter {} is not whole", statement.source);
    return rank;
  }

  absl::Status CheckAssignment(const Statement& statement) const {
    ARRAYD_RETURN_IF_ERROR(CheckVariable(statement.target));
    if (function_.variables[statement.target].role != Role::kLocal) {
      return Refusal("variable {} cannot be assigned", statement.target);
    }
    if (statement.kind == Kind::kMove) return absl::OkStatus();
    const DType target = TypeOf(statement.target);
    if (statement.kind == Kind::kGather) {
      for (const int index : statement.inputs) {
        ARRAYD_RETURN_IF_ERROR(Expect("an index", TypeOf(index), DType::kInt64));
      }
      return Expect("the target", target, function_.parameters[statement.source].dtype);
    }
    const model::Op op = statement.op;
    const DType loop = TypeOf(statement.inputs.back());
    if (!model::HasLoop(op, loop) || model::WorkingType(op, loop) != loop) {
      return Refusal("{} does not compute in {}", model::Info(op).name, model::Name(loop));
    }
    for (size_t i = 0; i < statement.inputs.size(); ++i) {
      const DType wanted = op == model::Op::kWhere && i == 0 ? DType::kBool : loop;
      ARRAYD_RETURN_IF_ERROR(Expect("an input", TypeOf(statement.inputs[i]), wanted));
    }
    return Expect("the target", target, model::ResultType(op, loop));
  }

  absl::Status CheckControl(const Statement& statement) {
    if (statement.kind == Kind::kFail) return absl::OkStatus();
    if (statement.opens_scope()) {
      scopes_.push_back(position_);
      if (statement.kind == Kind::kLoop) loops_.push_back(position_);
      ARRAYD_RETURN_IF_ERROR(CheckCount("scopes within each other", scopes_.size(), kMaxNesting));
      if (statement.kind != Kind::kIf) return absl::OkStatus();
      return Expect("a condition", TypeOf(statement.inputs[0]), DType::kBool);
    }
    ARRAYD_RETURN_IF_ERROR(CheckPosition("open scope", statement.source, scopes_.size()));
    const int opener = verified_.facts_[position_].opener = scopes_.rbegin()[statement.source];
    Verified::Facts& scope = verified_.facts_[opener];
    const Kind opened_by = function_.statements[opener].kind;
    if (statement.kind == Kind::kElse) {
      if (opened_by != Kind::kIf || scope.otherwise != 0) return Refusal("this else has no if");
      scope.otherwise = position_;
    } else if (statement.kind == Kind::kEnd) {
      if (scope.otherwise == 0) scope.otherwise = position_;
      scope.end = verified_.facts_[scope.otherwise].end = position_;
      scopes_.pop_back();
      if (opened_by == Kind::kLoop) loops_.pop_back();
    }
    return absl::OkStatus();
  }

  absl::Status CheckVariable(int variable) const {
    return CheckPosition("variable", variable, function_.variables.size());
  }
  DType TypeOf(int variable) const { return function_.variables[variable].dtype; }
  static absl::Status Expect(std::string_view what, DType dtype, DType wanted) {
    if (dtype == wanted) return absl::OkStatus();
    return Refusal("{} must be {}, not {}", what, model::Name(wanted), model::Name(dtype));
  }

  Verified verified_;
  Function& function_ = verified_.function_;
  int position_ = 0;
  // The statements that opened them, from the outermost.
  std::vector<int> scopes_;
  std::vector<int> loops_;
};

absl::StatusOr<std::shared_ptr<const Verified>> Verify(Function function) {
  return Verifier(std::move(function)).Run();
}

int StepsIn(const Function& function, const Statement& statement) {
  switch (statement.kind) {
    case Kind::kApply:
      return InstructionsIn(
          {Step::Kind::kApply, function.variables[statement.inputs.back()].dtype, statement.op});
    case Kind::kGather:
      return 4 * static_cast<int>(statement.inputs.size());
    case Kind::kLoop:
      return kStepsOfTurning;
    case Kind::kMove:
    case Kind::kIf:
    case Kind::kLeave:
    case Kind::kFail:
      return 1;
    default:
      return 0;
  }
}

}  // namespace arrayd::ir
