#include "server/plan/effort.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "proto/ir/cost.h"
#include "proto/model/operation.h"

namespace arrayd::plan {
namespace {

// Some tens of milliseconds of a core.
constexpr double kLongInstructions = 1 << 26;
constexpr double kInstructionsPerCopy = 32;

int InstructionsPerElement(const Node& node) {
  if (node.recipe() != Node::Recipe::kApply) return 1;
  return ir::InstructionsIn(
      {.kind = ir::Step::Kind::kApply, .dtype = node.inputs()[0].cast_to, .op = node.op()});
}

}  // namespace

bool IsGiven(const Node& node) {
  return node.origin.name == model::Name(model::action::Fill{}) ||
         node.origin.name == model::Name(model::action::Range{});
}

bool IsCostly(const Node& value) {
  if (!value.pending()) return false;
  double left = std::max(kLongInstructions,
                         kInstructionsPerCopy * static_cast<double>(value.layout().size()));
  absl::InlinedVector<const Node*, 8> next = {&value};
  absl::flat_hash_set<const Node*> seen;
  while (!next.empty() && left > 0) {
    const Node& node = *next.back();
    next.pop_back();
    left -= static_cast<double>(node.layout().size()) * InstructionsPerElement(node);
    for (const Input& input : node.inputs()) {
      const Node* source = input.node.get();
      if (source != nullptr && source->pending() && seen.insert(source).second)
        next.push_back(source);
    }
  }
  return left <= 0;
}

}  // namespace arrayd::plan
