#include "server/plan/orphans.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace arrayd::plan {

std::vector<NodePtr> WorthStoringToFree(std::span<const Orphan> orphans) {
  struct Candidate {
    int64_t bytes;
    std::vector<NodePtr> dependents;
  };
  std::vector<NodePtr> chosen;
  std::vector<Candidate> candidates;
  // For each dependent: the bytes of the candidates that it keeps alive.
  absl::flat_hash_map<const Node*, double> kept;
  for (const Orphan& orphan : orphans) {
    candidates.push_back({orphan.bytes, Dependents(*orphan.node)});
    for (const NodePtr& node : candidates.back().dependents) {
      kept[node.get()] += static_cast<double>(orphan.bytes);
    }
  }
  // A fold was only waiting for its consumers, which is not worth its operands' memory.
  for (const Candidate& candidate : candidates) {
    std::ranges::copy_if(candidate.dependents, std::back_inserter(chosen),
                         [&](const NodePtr& node) {
                           return node->folding() != nullptr &&
                                  static_cast<double>(node->layout().bytes()) < kept[node.get()];
                         });
  }
  // Each orphan pays its part of each dependent. One that cannot leaves the others more to pay.
  const auto drops_out = [&](const Candidate& candidate) {
    double cost = 0;
    for (const NodePtr& node : candidate.dependents) {
      cost += static_cast<double>(node->layout().bytes()) / kept[node.get()];
    }
    if (cost < 1) return false;
    for (const NodePtr& node : candidate.dependents) {
      kept[node.get()] -= static_cast<double>(candidate.bytes);
    }
    return true;
  };
  while (std::erase_if(candidates, drops_out) > 0) {
  }
  for (const Candidate& candidate : candidates) {
    chosen.insert(chosen.end(), candidate.dependents.begin(), candidate.dependents.end());
  }
  return chosen;
}

}  // namespace arrayd::plan
