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
  if (allocation_.shared != nullptr) {
    // Another thread may have queued a use since this write looked for them.
    AddUse(fence);
  } else {
    allocation_.fences.assign(1, fence);
  }
}

std::optional<Reader> Block::ReaderBesides(uint64_t session) {
  if (!ever_leased_) return std::nullopt;
  const std::lock_guard lock(mutex_);
  ForgetFinishedReaders();
  std::optional<Reader> found;
  for (const Leases& leases : readers_) {
    if (leases.reader.session != session && (!found || found->ends_soon)) found = leases.reader;
  }
  return found;
}

void Block::Supersede(uint64_t writing_session) {
  superseded_by_ = writing_session;
  superseded_ = true;
  // The writer's lease may be only for this write. When that ends, the charge is looked at again.
  if (const std::optional<Reader> reader = ReaderBesides(writing_session)) {
    room().Recharge(*this, *reader->owner, /*kept=*/true, /*superseded=*/true);
  } else {
    ChargeAReader();
  }
}

// A lease may last for good, whereas queued work ends, and the writer's is only its copy.
void Block::ChargeAReader() {
  std::unique_lock lock(mutex_);
  ForgetFinishedReaders();
  if (readers_.empty()) return;
  Owner& owner = *std::ranges::max(readers_, {}, [&](const Leases& leases) {
                    return std::pair(leases.count > 0, leases.reader.session != superseded_by_);
                  }).reader.owner;
  lock.unlock();
  room().Recharge(*this, owner, /*kept=*/true, /*superseded=*/true);
}

void Block::ChargeAsCurrent(Owner& payer, bool kept) {
  room().Recharge(*this, payer, kept, /*superseded=*/false);
}

void Block::CountLease(const Reader& reader, int change) {
  ever_leased_ = true;
  const std::lock_guard lock(mutex_);
  if (reader.owner != allocation_.owner) allocation_.lent = true;
  auto leases = std::ranges::find(readers_, reader, &Leases::reader);
  if (leases == readers_.end()) {
    // Only the thread of an unpublished block's session may look at its fences.
    if (published_) ForgetFinishedReaders();
    leases = readers_.insert(readers_.end(), {reader});
  }
  leases->count += change;
}

void Block::ForgetFinishedReaders() {
  std::erase_if(readers_, [&](const Leases& leases) {
    return leases.count == 0 && std::ranges::none_of(allocation_.fences, [&](const Fence& use) {
             return use.session == leases.reader.session && use.event != last_write_.event &&
                    !use.event->Ready();
           });
  });
}

std::unique_lock<std::mutex> Block::Guard() const {
  return contended() ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
}

// Forgets the uses that have ended, if all have.
bool Block::ComeToRest() {
  if (ever_leased_) {
    const std::lock_guard lock(mutex_);
    if (std::ranges::any_of(readers_, &Leases::count)) return false;
    ForgetFinishedReaders();
    ever_leased_ = !readers_.empty();
  }
  if (!HaveEnded(allocation_.fences)) return false;
  // The event of a write that failed must stay, to say so.
  if (last_write_.event != nullptr && !last_write_.event->Wait().ok()) return false;
  allocation_.fences.clear();
  last_write_ = {};
  return true;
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

Lease::Lease(std::shared_ptr<Block> block, Reader reader)
    : block_(std::move(block)), reader_(reader), changes_(block_->changes_) {
  block_->CountLease(reader_, 1);
}

Lease::~Lease() {
  block_->CountLease(reader_, -1);
  if (block_->superseded()) block_->ChargeAReader();
}

absl::Status Lease::CheckUnchanged() const {
  if (block_->changes_ == changes_) return absl::OkStatus();
  return model::Error(
      model::ErrorKind::kMemory,
      "the mapped array was written while it was being read, and there was no memory for a copy");
}

}  // namespace arrayd::memory
