#include "client/src/kernel/tidying.h"

#include <algorithm>
#include <map>
#include <utility>

#include "client/src/kernel/checks.h"
#include "client/src/kernel/coalescing.h"
#include "client/src/kernel/scopes.h"

namespace arrayd::client::kernel {
namespace {

using Kind = Step::Kind;

// A gather stays even if nothing reads it, for its index error.
bool DropUnused(const ir::Function& function, std::vector<Step>& steps) {
  std::vector<bool> used(function.variables.size());
  for (const int result : function.results) used[result] = true;
  const auto is_unused = [&](const Step& step) {
    return step.assigns() && step.kind != Kind::kGather && !used[step.target];
  };
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      if (is_unused(*step)) continue;
      for (const int input : step->inputs) {
        has_grown |= !used[input];
        used[input] = true;
      }
    }
  }
  return std::erase_if(steps, is_unused) > 0;
}

void DropNeedless(ir::Function& function, std::vector<Step>& steps) {
  while (DropUnused(function, steps) || SimplifyScopes(function, steps)) {
  }
}

// Keeps the entries of a list that are used, in the order of their first use.
template <class Entry>
class Renumbering {
 public:
  explicit Renumbering(std::vector<Entry>& list) : kept_(list), all_(std::exchange(list, {})) {}

  void operator()(int& position) {
    const auto [entry, is_new] = positions_.try_emplace(position, kept_.size());
    if (is_new) kept_.push_back(all_[position]);
    position = entry->second;
  }

 private:
  std::vector<Entry>& kept_;
  std::vector<Entry> all_;
  std::map<int, int> positions_;
};

void Store(std::vector<Step> steps, ir::Function& function) {
  Renumbering keep_variable(function.variables);
  Renumbering keep_label(function.labels);
  int name = 0;
  keep_label(name);
  std::vector<int> open;
  for (Step& step : steps) {
    for (int& input : step.inputs) keep_variable(input);
    if (step.assigns()) keep_variable(step.target);
    keep_label(step.label);
    if (step.opens_scope()) open.push_back(step.source);
    if (step.kind == Kind::kEnd) open.pop_back();
    if (step.kind == Kind::kLeave) {
      step.source =
          static_cast<int>(std::find(open.rbegin(), open.rend(), step.source) - open.rbegin());
    } else if (step.kind != Kind::kGather) {
      step.source = 0;
    }
    function.statements.push_back(static_cast<const ir::Statement&>(step));
  }
  for (int& result : function.results) keep_variable(result);
}

}  // namespace

ir::Function Tidied(ir::Function function, std::vector<Step> steps, std::span<const int> counters) {
  DropNeedless(function, steps);
  // A function that is far too long is refused as it is.
  if (steps.size() <= 4 * size_t{ir::kMaxStatements}) {
    steps = WithChecks(function, steps);
    Coalesce(function, steps, counters);
    DropNeedless(function, steps);
  }
  Store(std::move(steps), function);
  return function;
}

}  // namespace arrayd::client::kernel
