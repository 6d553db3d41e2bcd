#pragma once

#include <list>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "proto/ir/function.h"

namespace arrayd::client::kernel {

// A statement of a function that is being built. In one that opens, divides, ends or leaves a
// scope, `source` is a number that only that scope has. In a bitwise and, it has a bit for each
// input that the other one masks, by not being negative.
struct Step : ir::Statement {
  // A move between integers then fails with its label unless the value fits. An op then only copies
  // its first input, and fails unless that is the op's true result for the other two.
  bool checked = false;
};

// The variables, the labels and the steps of a function, with each constant and label only once.
class Code {
 public:
  using Place = std::list<Step>::iterator;

  explicit Code(std::string_view name) { Label(name); }

  int AddParameter(const ir::Parameter& parameter);
  int AddVariable(const ir::Variable& variable);
  int AddLocal(model::DType dtype) { return AddVariable({.dtype = dtype}); }
  int Constant(model::DType dtype, const model::Element& value);
  int Extent(int parameter, int axis);
  // Cut to the length that the daemon takes.
  int Label(std::string_view text);

  // The local that holds the result of `step`: a new one, unless the same step is remembered.
  int Compute(Step step, model::DType dtype);
  // The step by which Compute made that local, if it did.
  const Step* DefinitionOf(int variable) const;
  // Steps are remembered until the scope that they are in ends.
  size_t remembered() const { return remembered_.size(); }
  void ForgetSince(size_t count);

  const ir::Function& function() const { return function_; }  // It has no statements.
  model::DType TypeOf(int variable) const { return function_.variables[variable].dtype; }
  std::list<Step>& steps() { return steps_; }
  Place Append(const Step& step) { return steps_.insert(steps_.end(), step); }

  // Set while no element comes to the end of the steps. Compute then adds none.
  bool is_dead_end = false;

 private:
  using Key = std::tuple<ir::Statement::Kind, model::Op, model::DType, int, bool, std::vector<int>>;

  ir::Function function_;
  std::list<Step> steps_;
  std::map<std::pair<model::DType, decltype(model::Element::bytes)>, int> constants_;
  std::map<std::pair<int, int>, int> extents_;
  std::map<std::string, int> labels_;
  std::map<int, Step> definitions_;
  std::map<Key, int> results_;
  std::vector<std::map<Key, int>::iterator> remembered_;
};

}  // namespace arrayd::client::kernel
