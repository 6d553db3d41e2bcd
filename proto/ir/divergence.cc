#include "proto/ir/divergence.h"

#include <algorithm>
#include <utility>

namespace arrayd::ir {
namespace {

using Kind = Statement::Kind;

// A chain of assignments that runs against a loop takes a pass for each link. After so many, every
// local counts as varying.
constexpr int kMostCarefulPasses = 12;

// Which variables are read before they are next assigned, at the places where ways join.
class Liveness {
 public:
  explicit Liveness(const Verified& verified)
      : verified_(verified), scope_of_(verified.function().statements.size()) {
    const std::vector<Statement>& statements = verified.function().statements;
    int count = 0;
    for (size_t i = 0; i < statements.size(); ++i) {
      if (statements[i].opens_scope()) scope_of_[i] = count++;
    }
    scopes_.resize(count);
    // Each pass settles the loops of one more depth.
    for (bool changed = true; changed;) changed = PassBackwards();
  }

  const VariableSet& at_start() const { return at_start_; }
  const VariableSet& after(int opener) const { return scopes_[scope_of_[opener]].after; }
  // Where the elements go on for which a kIf's condition is false.
  const VariableSet& otherwise(int opener) const { return scopes_[scope_of_[opener]].within; }

 private:
  struct Scope {
    VariableSet after;
    VariableSet within;  // At the head of a loop, or at the other side of a branch.
  };

  // Returns whether the head of a loop has changed.
  bool PassBackwards() {
    const Function& function = verified_.function();
    bool changed = false;
    VariableSet live;
    for (const int result : function.results) live.set(result);
    for (int i = static_cast<int>(function.statements.size()) - 1; i >= 0; --i) {
      const Statement& statement = function.statements[i];
      if (statement.assigns()) {
        live.reset(statement.target);
      } else if (statement.kind == Kind::kFail) {
        live.reset();
      } else if (statement.kind == Kind::kLoop) {
        changed |= std::exchange(scopes_[scope_of_[i]].within, live) != live;
      } else if (statement.kind == Kind::kIf) {
        live |= otherwise(i);
      } else if (statement.kind != Kind::kBlock) {
        const int opener = verified_.opener_of(i);
        Scope& scope = scopes_[scope_of_[opener]];
        if (statement.kind == Kind::kEnd) scope.after = live;
        if (statement.kind != Kind::kLeave && function.statements[opener].kind != Kind::kLoop) {
          scope.within = live;
        }
        live = statement.kind == Kind::kEnd ? scope.within : scope.after;
      }
      for (const int input : statement.inputs) live.set(input);
    }
    at_start_ = live;
    return changed;
  }

  const Verified& verified_;
  std::vector<int> scope_of_;  // For each statement that opens one.
  std::vector<Scope> scopes_;
  VariableSet at_start_;
};

class Analysis {
 public:
  explicit Analysis(const Verified& verified)
      : verified_(verified),
        statements_(verified.function().statements),
        liveness_(verified),
        awaited_from_(statements_.size(), kMaxStatements) {
    found_.live_at_start = liveness_.at_start();
    found_.diverges.resize(statements_.size());
  }

  Divergence Run(ParameterSet uniform) && {
    const std::vector<Variable>& variables = verified_.function().variables;
    VariableSet locals;
    for (size_t i = 0; i < variables.size(); ++i) {
      locals[i] = variables[i].role == Variable::Role::kLocal;
      found_.varying[i] =
          variables[i].role == Variable::Role::kArgument && !uniform[variables[i].parameter];
    }
    for (int pass = 1; PassForwards(); ++pass) {
      if (pass == kMostCarefulPasses) found_.varying |= locals;
    }
    for (const int from : awaited_from_) found_.is_awaited.push_back(from != kMaxStatements);
    return std::move(found_);
  }

 private:
  // Returns whether it has found anything new.
  bool PassForwards() {
    changed_ = false;
    for (position_ = 0; position_ < std::ssize(statements_); ++position_) {
      const Statement& statement = statements_[position_];
      if (statement.assigns()) Assign(statement);
      if (statement.kind == Kind::kIf) found_.diverges[position_] = HasVaryingInput(statement);
      if (statement.kind == Kind::kLeave) Leave(verified_.opener_of(position_));
      if (statement.opens_scope()) open_.push_back(position_);
      if (statement.kind == Kind::kEnd) open_.pop_back();
    }
    return changed_;
  }

  void Assign(const Statement& statement) {
    const bool is_needed = std::ranges::any_of(open_, [&](int opener) {
      const bool splits = found_.diverges[opener];
      const bool in_first_side = position_ < verified_.else_of(opener);
      if (splits && in_first_side && liveness_.otherwise(opener)[statement.target]) return true;
      return (IsAwaitedNow(opener) || (splits && !in_first_side)) &&
             liveness_.after(opener)[statement.target];
    });
    found_.diverges[position_] = is_needed;
    if (found_.varying[statement.target] || !(is_needed || HasVaryingInput(statement))) return;
    found_.varying.set(statement.target);
    changed_ = true;
  }

  void Leave(int target) {
    const auto left = std::ranges::subrange(std::ranges::find(open_, target), open_.end());
    // Those that already wait at the target itself are no reason not to go straight there.
    found_.diverges[position_] = std::ranges::any_of(left, [&](int opener) {
      return found_.diverges[opener] || (opener != target && IsAwaitedNow(opener));
    });
    if (!found_.diverges[position_]) return;
    const auto loop = std::ranges::find_if(
        left, [&](int opener) { return statements_[opener].kind == Kind::kLoop; });
    const int from = loop == left.end() ? position_ : *loop;
    changed_ |= from < awaited_from_[target];
    awaited_from_[target] = std::min(awaited_from_[target], from);
  }

  bool IsAwaitedNow(int opener) const { return awaited_from_[opener] <= position_; }

  bool HasVaryingInput(const Statement& statement) const {
    return std::ranges::any_of(statement.inputs, [&](int input) { return found_.varying[input]; });
  }

  const Verified& verified_;
  const std::vector<Statement>& statements_;
  const Liveness liveness_;
  // For each statement that opens a scope: from where on elements may be waiting at its end.
  std::vector<int> awaited_from_;
  Divergence found_;
  std::vector<int> open_;  // From the outermost.
  int position_ = 0;
  bool changed_ = false;
};

}  // namespace

Divergence FindDivergence(const Verified& verified, ParameterSet uniform) {
  return Analysis(verified).Run(uniform);
}

}  // namespace arrayd::ir
