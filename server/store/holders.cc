#include "server/store/holders.h"

#include <utility>

namespace arrayd::store {

void Holders::Add(uint64_t buffer, Holding holding) {
  const auto has_ended = [](const Holding& other) { return other.holder.expired(); };
  const std::lock_guard lock(mutex_);
  if (2 * ++added_since_pruning_ > holdings_.size()) {
    for (auto& [id, list] : holdings_) std::erase_if(list, has_ended);
    std::erase_if(holdings_, [](const auto& entry) { return entry.second.empty(); });
    added_since_pruning_ = 0;
  }
  std::vector<Holding>& list = holdings_[buffer];
  for (Holding& other : list) {
    if (other.holder.owner_before(holding.holder) || holding.holder.owner_before(other.holder))
      continue;
    other.writable |= holding.writable;
    return;
  }
  std::erase_if(list, has_ended);
  list.push_back(std::move(holding));
}

std::optional<Holders::Holding> Holders::Find(uint64_t buffer, std::string_view tenant,
                                              bool writable) const {
  const std::lock_guard lock(mutex_);
  const auto found = holdings_.find(buffer);
  if (found == holdings_.end()) return std::nullopt;
  for (const Holding& holding : found->second) {
    if (holding.tenant == tenant && (holding.writable || !writable) && !holding.holder.expired())
      return holding;
  }
  return std::nullopt;
}

std::vector<std::shared_ptr<memory::NamedBuffer>> Holders::HeldBy(std::string_view tenant) const {
  std::vector<std::shared_ptr<memory::NamedBuffer>> buffers;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, list] : holdings_) {
    for (const Holding& holding : list) {
      if (holding.tenant != tenant || holding.holder.expired()) continue;
      if (auto buffer = holding.buffer.lock()) buffers.push_back(std::move(buffer));
    }
  }
  return buffers;
}

}  // namespace arrayd::store
