#pragma once

#include <memory>
#include <vector>

#include "server/plan/node.h"

namespace arrayd::plan {

// The nodes that still meet a condition, without keeping any alive. Its size stays in proportion to
// their number.
class WatchList {
 public:
  using Condition = bool (*)(const Node&);

  explicit WatchList(Condition condition) : condition_(condition) {}

  void Add(const NodePtr& node);

  // False does not promise that any still meets the condition.
  bool empty() const { return nodes_.empty(); }

  // In the order added.
  std::vector<NodePtr> Current();

 private:
  // One thread uses the nodes, so one that has not expired can be read without being locked.
  struct Watched {
    std::weak_ptr<Node> weak;
    const Node* node;
  };

  bool Qualifies(const Watched& watched) const {
    return !watched.weak.expired() && condition_(*watched.node);
  }
  void Prune();

  Condition condition_;
  std::vector<Watched> nodes_;
  size_t size_after_pruning_ = 0;
};

}  // namespace arrayd::plan
