#include "proto/ir/straight.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "proto/ir/program.h"

namespace arrayd::ir {
namespace {

using model::DType;
using model::Op;
using Kind = Statement::Kind;

// It leaves room in a program for the expression around it.
constexpr size_t kMostStatements = kMaxSteps * 3 / 4;
// Costlier branches are worth skipping.
constexpr int64_t kMostStepsWithBranches = 512;

// One way to a statement, which the elements take for which `condition` holds.
struct Path {
  static constexpr int kAlways = -1;

  int condition = kAlways;
  std::vector<int> values;  // For each variable of the source, what holds its value.
};

class Straightener {
 public:
  explicit Straightener(const Function& source)
      : source_(source), straight_{source.parameters, source.variables, {}, {}, source.labels} {
    Path& start = path_.emplace();
    for (Variable& variable : straight_.variables) {
      // A local stands for its first value, which is zero.
      if (variable.role == Variable::Role::kLocal) variable.role = Variable::Role::kConstant;
      start.values.push_back(static_cast<int>(start.values.size()));
    }
  }

  std::optional<Function> Run() && {
    for (const Statement& statement : source_.statements) {
      statement.assigns() ? Assign(statement) : Follow(statement);
      if (straight_.statements.size() > kMaxStatements) return std::nullopt;
    }
    for (const int result : source_.results) straight_.results.push_back(path_->values[result]);
    DropUnused();
    if (straight_.statements.size() > kMostStatements) return std::nullopt;
    return std::move(straight_);
  }

 private:
  struct Scope {
    std::optional<int>
        condition;  // On entry. Absent if it is never entered, or is left for another.
    std::optional<Path> otherwise;  // Of an `if`, until that is taken up.
    std::optional<Path> after;
  };

  void Assign(Statement statement) {
    if (!path_) return;
    for (int& input : statement.inputs) input = path_->values[input];
    int& value = path_->values[statement.target];
    const DType dtype = TypeOf(statement.target);
    const bool only_copies = statement.kind == Kind::kMove && TypeOf(statement.inputs[0]) == dtype;
    value = only_copies ? statement.inputs[0] : Add(std::move(statement), dtype);
  }

  void Follow(const Statement& statement) {
    if (statement.opens_scope()) {
      Scope& scope = scopes_.emplace_back();
      if (!path_) return;
      scope.condition = path_->condition;
      if (statement.kind != Kind::kIf) return;
      const int test = path_->values[statement.inputs[0]];
      scope.otherwise = Path{And(path_->condition, Apply(Op::kLogicalNot, {test})), path_->values};
      path_->condition = And(path_->condition, test);
      return;
    }
    if (statement.kind == Kind::kLeave && path_) {
      for (int i = 0; i < statement.source; ++i) scopes_.rbegin()[i].condition.reset();
    }
    Scope& scope = scopes_.rbegin()[statement.source];
    Join(scope.after, std::exchange(path_, std::nullopt));
    if (statement.kind == Kind::kElse) std::swap(path_, scope.otherwise);
    if (statement.kind != Kind::kEnd) return;
    Join(scope.after, std::move(scope.otherwise));
    path_ = std::move(scope.after);
    if (path_ && scope.condition) path_->condition = *scope.condition;
    scopes_.pop_back();
  }

  void Join(std::optional<Path>& first, std::optional<Path> second) {
    if (!first || !second) {
      if (second) first = std::move(second);
      return;
    }
    for (size_t i = 0; i < first->values.size(); ++i) {
      int& value = first->values[i];
      if (value == second->values[i]) continue;
      value = Apply(Op::kWhere, {first->condition, value, second->values[i]});
    }
    first->condition = Apply(Op::kLogicalOr, {first->condition, second->condition});
  }

  int And(int condition, int test) {
    return condition == Path::kAlways ? test : Apply(Op::kLogicalAnd, {condition, test});
  }

  int Apply(Op op, absl::InlinedVector<int, 4> inputs) {
    const DType dtype = TypeOf(inputs.back());
    return Add({.kind = Kind::kApply, .op = op, .inputs = std::move(inputs)}, dtype);
  }

  int Add(Statement statement, DType dtype) {
    statement.target = static_cast<int>(straight_.variables.size());
    straight_.variables.push_back({.dtype = dtype});
    return straight_.statements.emplace_back(std::move(statement)).target;
  }

  void DropUnused() {
    std::vector<bool> used(straight_.variables.size());
    for (const int result : straight_.results) used[result] = true;
    for (auto each = straight_.statements.rbegin(); each != straight_.statements.rend(); ++each) {
      if (!used[each->target]) continue;
      for (const int input : each->inputs) used[input] = true;
    }
    std::erase_if(straight_.statements, [&](const Statement& each) { return !used[each.target]; });
  }

  DType TypeOf(int variable) const { return straight_.variables[variable].dtype; }

  const Function& source_;
  Function straight_;
  std::optional<Path> path_;  // Absent where no element comes.
  std::vector<Scope> scopes_;
};

}  // namespace

std::optional<Function> Straighten(const Verified& verified) {
  const Function& function = verified.function();
  const bool branches = std::ranges::count(function.statements, Kind::kIf, &Statement::kind) > 0;
  if (verified.may_fail() ||
      (branches && verified.steps_outside_loops() > kMostStepsWithBranches)) {
    return std::nullopt;
  }
  return Straightener(function).Run();
}

}  // namespace arrayd::ir
