#include "server/memory/block.h"

#include <algorithm>
#include <utility>

#include "server/memory/room.h"

namespace arrayd::memory {
namespace {

// Beyond so many, a new reader clears out those that have ended.
constexpr size_t kFewFences = 4;

}  // namespace

Block::Block(Allocator& allocator, Allocation allocation)
    : allocator_(&allocator),
      listed_(allocation.room != nullptr && allocation.room->spills()),
      allocation_(std::move(allocation)) {
  if (listed_) room().Enter(*this);
}

Block::~Block() {
  if (listed_) room().Leave(*this);
  allocator_->Free(std::move(allocation_));
}

const kernels::SharedMemory* Block::shared() const {
  const auto guard = Guard();
  return allocation_.shared.get();
}

void Block::Publish() {
  if (published_.exchange(true)) return;
  allocator_->Disown(allocation_.requested);
  allocator_ = allocation_.owner;
}

Fence Block::last_write() const {
  const auto guard = Guard();
  return last_write_;
}

Fences Block::uses() const {
  const auto guard = Guard();
  return allocation_.fences;
}

void Block::AddConflicts(StreamId stream, bool writing, Fences& conflicts) const {
  const auto guard = Guard();
  const auto add = [&](const Fence& fence) {
    if (fence.event != nullptr && fence.stream != stream) conflicts.push_back(fence);
  };
  if (writing) {
    std::ranges::for_each(allocation_.fences, add);
  } else {
    add(last_write_);
  }
}

void Block::NoteRead(const Fence& fence) {
  const auto guard = Guard();
  AddUse(fence);
}

void Block::NoteWrite(const Fence& fence) {
  const auto guard = Guard();
  last_write_ = fence;
  if (exposed()) {
    // Another thread may have queued a use since this write looked for them.
    AddUse(fence);
  } else {
    allocation_.fences.assign(1, fence);
  }
}

std::unique_lock<std::mutex> Block::Guard() const {
  return contended() ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
}

void Block::AddUse(const Fence& fence) {
  Fences& uses = allocation_.fences;
  if (auto* same = std::ranges::find(uses, fence.stream, &Fence::stream); same != uses.end()) {
    *same = fence;
    return;
  }
  if (uses.size() >= kFewFences) {
    const auto ended = [](const Fence& use) { return use.event->Ready(); };
    uses.erase(std::remove_if(uses.begin(), uses.end(), ended), uses.end());
  }
  uses.push_back(fence);
}

}  // namespace arrayd::memory
