#include "client/src/kernel/scopes.h"

#include <algorithm>
#include <set>

namespace arrayd::client::kernel {
namespace {

using Kind = Step::Kind;

bool Jumps(const Step& step) { return step.kind == Kind::kLeave || step.kind == Kind::kFail; }

// It serves for one rule, since that moves the steps.
class Pass {
 public:
  explicit Pass(std::vector<Step>& steps) : steps_(steps), spans_(SpansOf(steps)) {}

  bool DropNeedlessLeaves() {
    for (int i = 0; i < std::ssize(steps_); ++i) {
      if (steps_[i].kind == Kind::kLeave && FallsOutOf(steps_[i].source, i + 1)) dropped_.insert(i);
    }
    return Finish();
  }

  // A leave may as well name an inner scope that ends at the same place.
  bool DropNeedlessBlocks() {
    std::set<int> left;
    for (int i = 0; i < std::ssize(steps_); ++i) {
      Step& step = steps_[i];
      if (step.kind != Kind::kLeave) continue;
      for (int end = spans_[step.source].end; KindOf(step.source) == Kind::kBlock; --end) {
        const Step& inner = steps_[end - 1];
        if (inner.kind != Kind::kEnd || KindOf(inner.source) == Kind::kIf) break;
        if (spans_[inner.source].opener > i) break;
        step.source = inner.source;
      }
      left.insert(step.source);
    }
    for (const auto& [scope, span] : spans_) {
      if (KindOf(scope) == Kind::kBlock && !left.contains(scope)) {
        dropped_.insert({span.opener, span.end});
      }
    }
    return Finish();
  }

  // The side that is taken becomes a block.
  bool DropDecidedBranches(const ir::Function& function) {
    bool has_decided = false;
    for (const auto& [scope, span] : spans_) {
      Step& opener = steps_[span.opener];
      if (opener.kind != Kind::kIf) continue;
      const ir::Variable& condition = function.variables[opener.inputs[0]];
      if (condition.role != ir::Variable::Role::kConstant) continue;
      const bool holds = condition.value.bytes[0] != std::byte{0};
      const int end = holds ? span.end : std::min(span.otherwise + 1, span.end);
      for (int i = holds ? span.otherwise : span.opener + 1; i < end; ++i) dropped_.insert(i);
      opener = {{.kind = Kind::kBlock, .source = scope}};
      has_decided = true;
    }
    return Finish() || has_decided;
  }

  bool DropNeedlessSides() {
    for (const auto& [scope, span] : spans_) {
      if (KindOf(scope) != Kind::kIf) continue;
      if (span.opener + 1 == span.end) dropped_.insert({span.opener, span.end});
      if (span.otherwise + 1 == span.end) dropped_.insert(span.otherwise);
    }
    return Finish();
  }

  // No element goes on after a first side that ends in a jump, so the second can follow the `if`.
  bool UnnestSecondSides() {
    for (const auto& [scope, span] : spans_) {
      if (span.otherwise == span.end || !Jumps(steps_[span.otherwise - 1])) continue;
      steps_[span.otherwise].kind = Kind::kEnd;
      dropped_.insert(span.end);
    }
    return Finish();
  }

  bool SwapEmptyFirstSides(ir::Function& function) {
    // From the back, since insertions move what follows.
    bool has_swapped = false;
    for (int i = static_cast<int>(steps_.size()) - 2; i >= 0; --i) {
      if (steps_[i].kind != Kind::kIf || steps_[i + 1].kind != Kind::kElse) continue;
      const int opposite = static_cast<int>(function.variables.size());
      function.variables.push_back({.dtype = model::DType::kBool});
      steps_[i + 1] = steps_[i];
      steps_[i] = {{Kind::kApply, model::Op::kLogicalNot, opposite, steps_[i].inputs}};
      steps_[i + 1].inputs = {opposite};
      has_swapped = true;
    }
    return has_swapped;
  }

 private:
  Kind KindOf(int scope) { return steps_[spans_[scope].opener].kind; }

  // Whether an element at `position` gets past the end of `scope` with nothing to do on the way.
  bool FallsOutOf(int scope, int position) {
    for (; position <= spans_[scope].end; ++position) {
      const Step& step = steps_[position];
      if (step.kind == Kind::kElse) {
        position = spans_[step.source].end;
      } else if (step.kind != Kind::kEnd || KindOf(step.source) == Kind::kLoop) {
        return false;
      }
    }
    return true;
  }

  bool Finish() {
    std::vector<Step> kept;
    for (int i = 0; i < std::ssize(steps_); ++i) {
      if (!dropped_.contains(i)) kept.push_back(std::move(steps_[i]));
    }
    steps_ = std::move(kept);
    return !dropped_.empty();
  }

  std::vector<Step>& steps_;
  std::map<int, Span> spans_;
  std::set<int> dropped_;
};

}  // namespace

std::map<int, Span> SpansOf(const std::vector<Step>& steps) {
  std::map<int, Span> spans;
  for (int i = 0; i < std::ssize(steps); ++i) {
    const Step& step = steps[i];
    if (step.opens_scope()) spans[step.source].opener = i;
    if (step.kind != Kind::kElse && step.kind != Kind::kEnd) continue;
    Span& span = spans[step.source];
    span.end = i;
    if (span.otherwise == 0) span.otherwise = i;
  }
  return spans;
}

bool SimplifyScopes(ir::Function& function, std::vector<Step>& steps) {
  return Pass(steps).DropDecidedBranches(function) || Pass(steps).DropNeedlessLeaves() ||
         Pass(steps).DropNeedlessBlocks() || Pass(steps).DropNeedlessSides() ||
         Pass(steps).UnnestSecondSides() || Pass(steps).SwapEmptyFirstSides(function);
}

}  // namespace arrayd::client::kernel
