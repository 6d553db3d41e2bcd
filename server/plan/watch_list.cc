#include "server/plan/watch_list.h"

namespace arrayd::plan {

void WatchList::Add(const NodePtr& node) {
  constexpr size_t kSlack = 64;
  // The latest is often a temporary that has just been consumed, and is still in the cache.
  while (!nodes_.empty() && !Qualifies(nodes_.back())) nodes_.pop_back();
  if (nodes_.size() >= 2 * size_after_pruning_ + kSlack) Prune();
  nodes_.push_back({node, node.get()});
}

std::vector<NodePtr> WatchList::Current() {
  Prune();
  std::vector<NodePtr> current;
  current.reserve(nodes_.size());
  for (const Watched& watched : nodes_) current.emplace_back(watched.weak);
  return current;
}

void WatchList::Prune() {
  std::erase_if(nodes_, [&](const Watched& watched) { return !Qualifies(watched); });
  size_after_pruning_ = nodes_.size();
}

}  // namespace arrayd::plan
