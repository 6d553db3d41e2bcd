// Who gets a device's memory, and whose blocks make way.
#include "server/memory/room.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "proto/model/error.h"
#include "server/memory/patience.h"

namespace arrayd::memory {
namespace {

constexpr std::chrono::milliseconds kPollInterval{1};
// How often Relieve looks whether the work on freed memory has ended, before it takes other memory.
constexpr int kMostCachePolls = 100;
constexpr uint64_t kYoungest = UINT64_MAX;

}  // namespace

Pins::Pins(Pins&& other) noexcept
    : room_(other.room_),
      blocks_(std::move(other.blocks_)),
      scratch_(std::exchange(other.scratch_, {})) {
  other.blocks_.clear();
}

Pins::~Pins() { room_->Unpin(*this); }

absl::StatusOr<Allocation> Room::Allocate(int64_t bytes, Requester requester) {
  const bool spilling = spills() && requester.may_spill;
  absl::StatusOr<Allocation> allocation;
  const auto take = [&] {
    allocation = spilling ? pool_.TryAllocate(bytes, requester) : pool_.Allocate(bytes, requester);
    return allocation.status();
  };
  if (!absl::IsResourceExhausted(take())) return allocation;
  if (bytes > pool_.limit() || (requester.shared && !pool_.CanShareMore())) return allocation;
  const auto attempt = [&](Need need) { return MakeRoom(Pool::Rounded(bytes), need, take); };
  ARRAYD_RETURN_IF_ERROR(spilling ? InTurn(requester, bytes, attempt)
                                  : attempt({requester, kYoungest}).status());
  return allocation;
}

absl::StatusOr<Pins> Room::Pin(std::span<Block* const> blocks, Requester requester,
                               int64_t scratch) {
  Pins pins(*this);
  if (scratch == 0 && std::ranges::none_of(blocks, &Block::contended)) return pins;
  if (scratch == 0) {
    const std::lock_guard lock(mutex_);
    if (std::ranges::none_of(blocks, [&](const Block* block) {
          return IsHeldUp(*block, kYoungest) || block->spilled_ != nullptr;
        })) {
      for (Block* block : blocks) AddPin(*block, pins);
      return pins;
    }
  }

  std::vector<Block*> distinct(blocks.begin(), blocks.end());
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  int64_t bytes = scratch;
  for (const Block* block : distinct) bytes += block->allocation_.requested;
  ARRAYD_RETURN_IF_ERROR(InTurn(requester, bytes, [&](Need need) {
    need.pins = &pins;
    absl::StatusOr<bool> gathered = Gather(distinct, scratch, need, pins);
    if (!gathered.value_or(false)) Unpin(pins);
    return gathered;
  }));
  return pins;
}

Pins Room::Hold(Block& block) {
  Pins pins(*this);
  if (!block.contended()) return pins;
  std::unique_lock lock(mutex_);
  settled_.wait(lock, [&] { return !block.moving_; });
  ++block.pins_;
  pins.blocks_.push_back(&block);
  return pins;
}

absl::Status Room::TryScratch(int64_t bytes, const Requester& requester, Pins& pins) {
  pool_.Free(std::exchange(pins.scratch_, {}));
  ARRAYD_ASSIGN_OR_RETURN(pins.scratch_, pool_.TryAllocate(bytes, {.stream = requester.stream,
                                                                   .owner = requester.owner}));
  pins.scratch_.owner = requester.owner;
  return absl::OkStatus();
}

bool Room::Relieve(const Requester& requester) {
  for (int polls = 0; polls < kMostCachePolls; ++polls) {
    if (ShedCache()) return true;
    if (pool_.usage().cached == 0 || !requester.CheckWanted().ok()) break;
    std::this_thread::sleep_for(kPollInterval);
  }
  bool freed = spares_.FreeOne(place_);
  if (!freed && spills() && requester.may_spill) {
    const std::lock_guard turn(turn_);
    const Requester nobody;
    const Victims victims = ChooseVictims(1, {nobody, kYoungest});
    freed = !victims.blocks.empty() && SpillAll(victims.blocks).ok();
  }
  return ShedCache() || freed;
}

absl::StatusOr<std::unique_ptr<kernels::Stream>> Room::OpenStream(
    const std::shared_ptr<kernels::Share>& share) {
  while (true) {
    auto stream = pool_.device().OpenStreamFor(share);
    if (!absl::IsResourceExhausted(stream.status()) || !ShedCache()) return stream;
  }
}

bool Room::ShedCache() {
  const int64_t cached = pool_.usage().cached;
  pool_.DropCached();
  return pool_.Trim() || pool_.usage().cached < cached;
}

void Room::Enter(Block& block) {
  const std::lock_guard lock(mutex_);
  block.entry_ = resident_.insert(resident_.end(), &block);
}

void Room::Leave(Block& block) {
  std::unique_lock lock(mutex_);
  settled_.wait(lock, [&] { return !block.moving_; });
  (block.spilled_ != nullptr ? away_ : resident_).erase(block.entry_);
  lock.unlock();
  ForgetSpilled(block);
}

void Room::Recharge(Block& block, Owner& owner, bool kept, bool superseded) {
  std::unique_lock lock(mutex_);
  settled_.wait(lock, [&] { return !block.moving_; });
  const auto guard = block.Guard();
  if (superseded != block.superseded_) return;  // Another thread has had the last word.
  Allocation& memory = block.allocation_;
  if (memory.owner == &owner && memory.kept == kept) return;
  memory.lent |= memory.owner != &owner;
  memory.owner->Recount(memory, block.spilled_ != nullptr, -1);
  block.allocator_ = memory.owner = &owner;
  memory.kept = kept;
  owner.Recount(memory, block.spilled_ != nullptr, 1);
}

void Room::Unpin(Pins& pins) {
  if (pins.scratch_.data != nullptr) pool_.Free(std::exchange(pins.scratch_, {}));
  if (pins.blocks_.empty()) return;
  const std::lock_guard lock(mutex_);
  for (Block* block : pins.blocks_) {
    if (--block->pins_ == 0 && block->moving_) settled_.notify_all();
  }
  pins.blocks_.clear();
}

// Polls, and without the turn: what it waits for may be another session's hour-long kernel.
absl::Status Room::InTurn(const Requester& requester, int64_t bytes,
                          absl::FunctionRef<absl::StatusOr<bool>(Need)> attempt) {
  std::unique_lock lock(mutex_);
  const uint64_t ticket = waiters_.emplace_back(++last_ticket_);
  lock.unlock();
  const absl::Cleanup lift_claims = [&] {
    const std::lock_guard again(mutex_);
    std::erase(waiters_, ticket);
  };
  Patience patience(requester);
  for (uint64_t seen = last_served_;;) {
    // Only so many are older, so that this cannot go on for ever.
    const uint64_t served = last_served_;
    if (std::exchange(seen, served) != served && served < ticket) patience.Renew();
    const bool is_last = patience.IsOver([&] { return IsOwnWait(requester.owner, bytes); });
    {
      const std::lock_guard turn(turn_);
      ARRAYD_ASSIGN_OR_RETURN(const bool done, attempt({requester, ticket, nullptr, is_last}));
      if (done) {
        last_served_ = ticket;
        return absl::OkStatus();
      }
    }
    ARRAYD_RETURN_IF_ERROR(requester.CheckWanted());
    if (is_last) return patience.GiveUp(pool_.device().info().name, bytes);
    std::this_thread::sleep_for(kPollInterval);
  }
}

bool Room::IsOwnWait(const Owner* owner, int64_t bytes) {
  Pool::Busy busy = pool_.BusyFor(owner);
  const std::lock_guard lock(mutex_);
  for (const Block* block : resident_) {
    const auto guard = block->Guard();
    const Allocation& memory = block->allocation_;
    if (memory.shared != nullptr || (block->pins_ == 0 && HaveEnded(memory.fences))) continue;
    (memory.IsOnlyUsedBy(owner) ? busy.own : busy.others) += memory.bytes;
  }
  return busy.own > 0 && bytes <= capacity() - busy.others;
}

absl::StatusOr<bool> Room::Gather(std::span<Block* const> blocks, int64_t scratch, Need need,
                                  Pins& pins) {
  std::vector<std::pair<Block*, int64_t>> missing;
  int64_t total = scratch;
  std::unique_lock lock(mutex_);
  for (Block* block : blocks) {
    if (IsHeldUp(*block, need.ticket)) return false;
    const int64_t bytes = block->allocation_.requested;
    if (block->allocation_.shared == nullptr) total += Pool::Rounded(bytes);
    if (block->spilled_ != nullptr) {
      missing.emplace_back(block, bytes);
    } else {
      AddPin(*block, pins);
    }
  }
  lock.unlock();
  if (total > capacity()) {
    return model::Error(
        model::ErrorKind::kMemory,
        fmt::format(
            "out of memory on {}: {} bytes asked for by one operation, with {} mapped of {}",
            pool_.device().info().name, total, pool_.shared_bytes(), pool_.limit()));
  }

  for (const auto& entry : missing) {
    Block& block = *entry.first;
    Allocation memory;
    ARRAYD_ASSIGN_OR_RETURN(const bool made, MakeRoom(Pool::Rounded(entry.second), need, [&] {
                              ARRAYD_ASSIGN_OR_RETURN(memory, pool_.TryAllocate(entry.second, {}));
                              return absl::OkStatus();
                            }));
    if (!made) return false;
    lock.lock();
    block.moving_ = true;
    // Whoever holds a spilled block only copies a piece of it.
    settled_.wait(lock, [&] { return block.pins_ == 0; });
    AddPin(block, pins);
    lock.unlock();
    const absl::Status status = Restore(block, std::move(memory));
    EndMove(block);
    ARRAYD_RETURN_IF_ERROR(status);
  }
  if (scratch == 0) return true;
  return MakeRoom(Pool::Rounded(scratch), need,
                  [&] { return TryScratch(scratch, need.requester, pins); });
}

absl::StatusOr<bool> Room::MakeRoom(int64_t bytes, const Need& need,
                                    absl::FunctionRef<absl::Status()> take) {
  while (true) {
    const Pool::Usage before = pool_.usage();
    absl::Status refusal = take();
    if (refusal.ok()) return true;
    if (!absl::IsResourceExhausted(refusal)) return refusal;
    if (spares_.FreeOne(place_)) continue;
    if (!spills() || !need.requester.may_spill) return refusal;

    int64_t own = 0;
    if (need.pins != nullptr) {
      for (const Block* block : need.pins->blocks_) {
        if (block->allocation_.shared == nullptr) own += block->allocation_.bytes;
      }
    }
    if (bytes > capacity() - own) return refusal;
    const Pool::Usage usage = pool_.usage();
    // Freed memory that only waits for its work is counted on, for as long as waiting pays.
    const int64_t lack = bytes - (pool_.limit() - usage.in_use) + (need.is_last ? usage.cached : 0);
    if (lack <= 0 && usage.cached > 0 && !need.is_last) return false;

    // With nothing lacking, it is the device that has less than the pool counts on, or padding.
    const Victims victims = ChooseVictims(std::max<int64_t>(lack, 1), need);
    if (!victims.blocks.empty()) {
      ARRAYD_RETURN_IF_ERROR(SpillAll(victims.blocks));
      continue;
    }
    const int64_t staying = pool_.shared_bytes() + own + victims.stuck;
    const bool may_change =
        usage.in_use > staying || (need.is_last && usage.cached > 0) || usage != before;
    if (bytes <= pool_.limit() - staying && may_change) return false;
    if (victims.own_refusal.ok()) return refusal;
    return model::InContext(
        fmt::format("{}, and nothing can move to the host", std::string(refusal.message())),
        victims.own_refusal);
  }
}

// If the idle blocks are not enough, it claims the largest busy ones that would make up the rest.
Room::Victims Room::ChooseVictims(int64_t bytes, const Need& need) {
  Victims victims;
  std::vector<Block*> busy;
  absl::flat_hash_map<const Owner*, int64_t> planned;
  int64_t host_room = host_->RoomAside(need.requester.owner);
  const std::lock_guard lock(mutex_);
  for (Block* block : resident_) {
    const Allocation& memory = block->allocation_;
    if (memory.shared != nullptr) continue;
    if (block->pins_ > 0 && need.pins != nullptr &&
        std::ranges::find(need.pins->blocks_, block) != need.pins->blocks_.end()) {
      continue;
    }
    int64_t& charge = planned[memory.owner];
    if (memory.requested > std::min(host_room, memory.owner->SpillRoom() - charge)) {
      victims.stuck += memory.bytes;
      if (memory.owner == need.requester.owner && victims.own_refusal.ok()) {
        victims.own_refusal = memory.owner->CheckSpill(charge + memory.requested);
      }
    } else if (block->pins_ > 0 || !HaveEnded(memory.fences)) {
      busy.push_back(block);
    } else {
      charge += memory.requested;
      host_room -= memory.requested;
      victims.blocks.push_back(block);
      bytes -= memory.bytes;
      if (bytes > 0) continue;
      for (Block* victim : victims.blocks) victim->moving_ = true;
      return victims;
    }
  }

  victims.blocks.clear();
  std::ranges::sort(busy, std::greater(), [](Block* block) { return block->allocation_.bytes; });
  for (auto block = busy.begin(); block != busy.end() && bytes > 0; ++block) {
    if (!IsHeldUp(**block, need.ticket)) (*block)->claimed_by_ = need.ticket;
    bytes -= (*block)->allocation_.bytes;
  }
  return victims;
}

bool Room::IsHeldUp(const Block& block, uint64_t ticket) const {
  if (block.moving_) return true;
  return block.claimed_by_ < ticket &&
         std::ranges::find(waiters_, block.claimed_by_) != waiters_.end();
}

void Room::AddPin(Block& block, Pins& pins) {
  ++block.pins_;
  pins.blocks_.push_back(&block);
  if (block.listed_ && block.spilled_ == nullptr) {
    resident_.splice(resident_.end(), resident_, block.entry_);
  }
}

}  // namespace arrayd::memory
