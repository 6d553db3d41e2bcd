#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/src/kernel/arithmetic.h"
#include "client/src/kernel/call.h"

namespace arrayd::client::kernel {

// Makes a user's kernel for one list of argument types, from a front end's calls in the order of
// the program. A builder that has thrown is of no more use.
//
// A Value may be used in the scope that made it and in those within. It gets out of a scope, or
// into a loop's next turn, only through a Variable. That has the type of what was last assigned to
// it, and where ways meet, that of a Meeting.
class Builder : public Arithmetic {
 public:
  struct Variable {
    int number = 0;
  };
  // The end of a scope that is open.
  struct Exit {
    int scope = 0;
  };
  using Variables = std::span<const Variable>;
  using Body = absl::FunctionRef<void()>;
  using Turn = absl::FunctionRef<void(const Value& counter, Exit loop)>;

  explicit Builder(std::string_view name) : Arithmetic(name) {}

  Variable NewVariable() { return {variables_made_++}; }
  void Assign(Variable variable, const Value& value);
  // Absent unless it has been assigned on every way here.
  std::optional<Value> Read(Variable variable) const;

  // A body that no element can reach is not called.
  void If(const Value& condition, Body then, Body otherwise);
  // The body may Leave it. `return` and `continue` are made of this.
  void Block(absl::FunctionRef<void(Exit)> body);
  // Repeats until a Leave. The body is called again until it is known which variables change and
  // what types they have, and only its last call counts. Naming those that are `likely` to change
  // saves one call.
  void Loop(absl::FunctionRef<void(Exit)> body, Variables likely = {});
  // A Loop with a weak counter, over Python's `range`.
  void For(const Value& start, const Value& stop, const Value& step, Turn body,
           Variables likely = {});
  void Leave(Exit exit);
  // The call's results get a value error.
  void Fail(std::string_view message);
  // False after Leave or Fail, until the end of a scope that some element gets to.
  bool is_reachable() { return !code().is_dead_end; }

  // Throws if the function is beyond a limit of the daemon's.
  Built Finish(Values results);

 private:
  // Absent where integers have met that no dtype holds, which matters only if it is read.
  using Bindings = std::map<int, std::optional<Value>>;

  // One way to the end of a scope. Its moves go before `place`.
  struct Arrival {
    Code::Place place;
    Bindings bindings;
  };
  struct Scope {
    int number = 0;
    size_t remembered = 0;
    std::vector<Arrival> arrivals;
  };

  Code::Place Open(Step step);
  Code::Place Mark(Step::Kind kind);
  void Arrive(Scope& scope, Code::Place place);
  Scope Close();
  void Meet(const std::vector<Arrival>& arrivals);
  bool TryWithoutBranch(const Value& condition, Code::Place opener,
                        const std::vector<Arrival>& arrivals);
  void Repeat(Body body, Variables likely);
  bool Widen(std::map<int, Meeting>& changing, const Bindings& before,
             const Bindings& carried) const;
  void MoveTogether(Code::Place place, const Bindings& from, const Bindings& to);

  Bindings bindings_;
  std::vector<Scope> scopes_;
  std::vector<int> counters_;  // The locals that count the turns of a For.
  int variables_made_ = 0;
};

}  // namespace arrayd::client::kernel
