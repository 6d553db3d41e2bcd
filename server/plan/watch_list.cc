#include "server/plan/watch_list.h"

namespace arrayd::plan {

void WatchList::Add(const NodePtr& node) {
  constexpr size_t kSlack = 64;
  if (nodes_.size() >= 2 * size_after_pruning_ + kSlack) Prune();
  nodes_.push_back(node);
}

std::vector<NodePtr> WatchList::Current() {
  Prune();
  return {nodes_.begin(), nodes_.end()};
}

void WatchList::Prune() {
  std::erase_if(nodes_, [&](const std::weak_ptr<Node>& watched) {
    const NodePtr node = watched.lock();
    return node == nullptr || !condition_(*node);
  });
  size_after_pruning_ = nodes_.size();
}

}  // namespace arrayd::plan
