#include "client/src/kernel/coalescing.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <numeric>

#include "client/src/kernel/scopes.h"

namespace arrayd::client::kernel {
namespace {

using Kind = Step::Kind;
// Only the locals that are copied have a place in these, and only so many of them.
using Set = std::bitset<ir::kMaxVariables>;
constexpr int kNoPlace = -1;

class Coalescer {
 public:
  Coalescer(ir::Function& function, std::vector<Step>& steps)
      : function_(function),
        steps_(steps),
        spans_(SpansOf(steps)),
        places_(function.variables.size(), kNoPlace) {}

  void Run(std::span<const int> counters) {
    const std::vector<const Step*> copies = FindCopies();
    if (copies.empty()) return;
    for (const int counter : counters) {
      if (places_[counter] != kNoPlace) groups_[places_[counter]].counts = true;
    }
    FindClashes();
    for (const Step* copy : copies) Join(Leader(copy->target), Leader(copy->inputs[0]));
    for (int& result : function_.results) result = Leader(result);
    for (Step& step : steps_) {
      if (step.assigns()) step.target = Leader(step.target);
      for (int& input : step.inputs) input = Leader(input);
    }
    std::erase_if(steps_, [](const Step& step) {
      return step.kind == Kind::kMove && step.target == step.inputs[0];
    });
  }

 private:
  // Locals that have become one.
  struct Group {
    int leader = 0;
    bool counts = false;
    Set members;
    Set clashes;  // Those that are needed after a member is assigned.
  };

  // Those in the most loops come first.
  std::vector<const Step*> FindCopies() {
    std::multimap<int, const Step*, std::greater<>> by_depth;
    int depth = 0;
    for (const Step& step : steps_) {
      if (step.kind == Kind::kLoop) ++depth;
      if (EndsLoop(step)) --depth;
      if (step.kind != Kind::kMove || groups_.size() + 2 > Set().size()) continue;
      const ir::Variable& source = function_.variables[step.inputs[0]];
      if (source.role != ir::Variable::Role::kLocal) continue;
      if (source.dtype != function_.variables[step.target].dtype) continue;
      by_depth.emplace(depth, &step);
      for (const int local : {step.target, step.inputs[0]}) {
        if (places_[local] != kNoPlace) continue;
        places_[local] = static_cast<int>(groups_.size());
        groups_.emplace_back(Group{.leader = local}).members.set(places_[local]);
      }
    }
    std::vector<const Step*> copies;
    for (const auto& [loops, step] : by_depth) copies.push_back(step);
    return copies;
  }

  bool EndsLoop(const Step& step) {
    return step.kind == Kind::kEnd && steps_[spans_[step.source].opener].kind == Kind::kLoop;
  }

  void Put(Set& set, int variable, bool is_member) const {
    if (places_[variable] != kNoPlace) set[places_[variable]] = is_member;
  }

  // `needed` has, for each position, the locals whose values there may yet be read.
  Set NeededAfter(int position, const std::vector<Set>& needed) {
    const Step& step = steps_[position];
    if (step.kind == Kind::kLeave || step.kind == Kind::kElse) {
      return needed[spans_[step.source].end + 1];
    }
    if (step.kind == Kind::kIf) {
      return needed[position + 1] | needed[spans_[step.source].otherwise + 1];
    }
    if (step.kind == Kind::kFail) return {};
    return needed[EndsLoop(step) ? spans_[step.source].opener : position + 1];
  }

  void FindClashes() {
    std::vector<Set> needed(steps_.size() + 1);
    for (const int result : function_.results) Put(needed.back(), result, true);
    for (bool has_grown = true; has_grown;) {
      has_grown = false;
      for (int i = static_cast<int>(steps_.size()) - 1; i >= 0; --i) {
        const Step& step = steps_[i];
        Set set = NeededAfter(i, needed);
        if (step.assigns() && places_[step.target] != kNoPlace) {
          Put(set, step.target, false);
          if (step.kind == Kind::kMove) Put(set, step.inputs[0], false);
          groups_[places_[step.target]].clashes |= set;
        }
        for (const int input : step.inputs) Put(set, input, true);
        has_grown |= set != needed[i];
        needed[i] = set;
      }
    }
  }

  int Leader(int variable) const {
    while (places_[variable] != kNoPlace && groups_[places_[variable]].leader != variable) {
      variable = groups_[places_[variable]].leader;
    }
    return variable;
  }

  void Join(int first, int second) {
    Group& a = groups_[places_[first]];
    Group& b = groups_[places_[second]];
    if (a.counts != b.counts || (a.clashes & b.members).any() || (b.clashes & a.members).any()) {
      return;
    }
    a.members |= b.members;
    a.clashes |= b.clashes;
    b.leader = first;
  }

  ir::Function& function_;
  std::vector<Step>& steps_;
  std::map<int, Span> spans_;
  std::vector<int> places_;  // For each variable, among the groups and in a Set.
  std::vector<Group> groups_;
};

}  // namespace

void Coalesce(ir::Function& function, std::vector<Step>& steps, std::span<const int> counters) {
  Coalescer(function, steps).Run(counters);
}

}  // namespace arrayd::client::kernel
