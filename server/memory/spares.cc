#include "server/memory/spares.h"

#include <algorithm>
#include <utility>

namespace arrayd::memory {

Spares::Ticket::Ticket(Spares& spares, std::shared_ptr<Block> block) : spares_(spares) {
  const std::lock_guard lock(spares_.mutex_);
  entry_ = spares_.kept_.insert(spares_.kept_.end(), std::move(block));
}

Spares::Ticket::~Ticket() {
  const std::lock_guard lock(spares_.mutex_);
  (*entry_ != nullptr ? spares_.kept_ : spares_.freed_).erase(entry_);
}

std::shared_ptr<Block> Spares::Ticket::Use() {
  const std::lock_guard lock(spares_.mutex_);
  if (*entry_ != nullptr) spares_.kept_.splice(spares_.kept_.end(), spares_.kept_, entry_);
  return *entry_;
}

bool Spares::FreeOne(int place, const Owner* owner) {
  const std::lock_guard lock(mutex_);
  const auto unused = std::ranges::find_if(kept_, [&](const std::shared_ptr<Block>& block) {
    return block->place() == place && (owner == nullptr || block->owner() == owner) &&
           block.use_count() == 1;
  });
  if (unused == kept_.end()) return false;
  unused->reset();
  freed_.splice(freed_.end(), kept_, unused);
  return true;
}

}  // namespace arrayd::memory
