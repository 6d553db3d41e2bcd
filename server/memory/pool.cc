#include "server/memory/pool.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "proto/model/error.h"
#include "server/memory/patience.h"
#include "server/memory/reserve.h"

namespace arrayd::memory {
namespace {

constexpr int64_t kGranularity = 256;
// A cached block serves a request that leaves at most this share of it unused, and of the limit,
// so that the arrays of one operation fit if their sizes say so.
constexpr int64_t kWasteDivisor = 8;
constexpr int64_t kLimitWasteDivisor = 256;
// Bounds the events polled under the lock.
constexpr int kMaxCandidates = 16;
// A miss empties a cache larger than this share of the limit: its sizes have gone out of use.
constexpr int64_t kStaleCacheDivisor = 4;
// The size under which shared memory lies in the cache: every request is larger.
constexpr int64_t kServesNobody = 0;
// Each small block in the cache has an entry there, and keeps a page of the heap from the system.
constexpr int64_t kSmallBytes = 64 << 10;
constexpr size_t kMostEntriesForSmall = 4096;
// The heap is trimmed before more is taken, once it has been given back this share of a limit.
constexpr int64_t kUntrimmedDivisor = 16;
constexpr int64_t kLeastWorthTrimming = 4 << 20;
constexpr std::chrono::microseconds kPollInterval{500};

bool IsIdle(const Allocation& allocation) { return HaveEnded(allocation.fences); }

bool IsUsableOn(const Allocation& allocation, StreamId stream) {
  return std::ranges::all_of(allocation.fences, [&](const Fence& fence) {
    return fence.stream == stream || fence.event->Ready();
  });
}

}  // namespace

Pool::~Pool() {
  // A wait fails only on a device that has stopped running anything.
  for (const Fence& fence : CachedFences()) fence.event->Wait().IgnoreError();
  DropCached();
}

absl::StatusOr<Allocation> Pool::Allocate(int64_t bytes, Requester requester) {
  absl::StatusOr<Allocation> fresh = TryAllocate(bytes, requester);
  if (!absl::IsResourceExhausted(fresh.status())) return fresh;
  const Asker asker = AskerFor(requester.owner);
  if (!CheckFits(bytes, asker).ok()) return fresh;

  // Polled, not awaited: any one block may belong to another session's hour-long kernel.
  Fences busy = CachedFences();
  Patience patience(requester);
  const auto is_own_wait = [&] {
    const Busy cached = BusyFor(requester.owner);
    return cached.own > 0 && CheckFits(bytes + cached.others, asker).ok();
  };
  while (true) {
    const auto ended = [](const Fence& fence) { return fence.event->Ready(); };
    busy.erase(std::remove_if(busy.begin(), busy.end(), ended), busy.end());
    const bool is_last = patience.IsOver(is_own_wait);
    fresh = TryAllocate(bytes, requester);
    if (!absl::IsResourceExhausted(fresh.status()) || busy.empty()) return fresh;
    ARRAYD_RETURN_IF_ERROR(requester.CheckWanted());
    if (is_last) return patience.GiveUp(device_.info().name, bytes);
    std::this_thread::sleep_for(kPollInterval);
  }
}

absl::StatusOr<Allocation> Pool::TryAllocate(int64_t bytes, Requester requester) {
  const Asker asker = AskerFor(requester.owner);
  if (bytes <= limit_ && bytes <= INT64_MAX - kGranularity) {
    bytes = Rounded(bytes);
    if (!requester.shared) {
      if (auto reused = Reuse(bytes, requester.stream, asker)) return *std::move(reused);
    }
  }
  ARRAYD_RETURN_IF_ERROR(CheckFits(bytes, asker));
  Tidy(asker);
  absl::StatusOr<Allocation> fresh = Grow(bytes, requester.shared, asker);
  if (!absl::IsResourceExhausted(fresh.status())) return fresh;
  DropCached();
  return Grow(bytes, requester.shared, asker);
}

void Pool::Free(Allocation allocation) {
  if (allocation.data == nullptr) return;
  const int64_t bytes = allocation.bytes;
  const bool shared = allocation.shared != nullptr;
  if (shared) shared_bytes_ -= bytes;
  std::unique_lock lock(mutex_);
  usage_.in_use -= bytes;
  CountCached(allocation, 1);
  if (bytes < kSmallBytes && cache_.size() >= kMostEntriesForSmall && IsIdle(allocation)) {
    lock.unlock();
    return Release(allocation);
  }
  const int64_t size = shared ? kServesNobody : bytes;
  cache_.emplace_hint(cache_.lower_bound(size), size, std::move(allocation));
  lock.unlock();
  if (shared) DropShared();
}

absl::Status Pool::TakeOverhead(int64_t bytes, const Owner& owner) {
  const Asker asker = AskerFor(&owner);
  std::unique_lock lock(mutex_);
  if (bytes > Unused() - ReservedFrom(asker)) return Exhausted(bytes, asker);
  overhead_ += bytes;
  const bool cache_is_in_the_way = usage_.cached > Unused();
  lock.unlock();
  if (cache_is_in_the_way) DropCached();
  Tidy(asker);
  return absl::OkStatus();
}

void Pool::GiveOverhead(int64_t bytes) {
  heap_freed_ += bytes;
  const std::lock_guard lock(mutex_);
  overhead_ -= bytes;
}

int64_t Pool::Rounded(int64_t bytes) {
  return (bytes + kGranularity - 1) / kGranularity * kGranularity;
}

absl::StatusOr<std::shared_ptr<std::byte>> Pool::AllocateAside(int64_t bytes) {
  const auto count = [this](int64_t change) {
    const std::lock_guard lock(mutex_);
    aside_ += change;
  };
  std::unique_lock lock(mutex_);
  if (const int64_t left = Unspent(); bytes > left) {
    return model::Error(
        model::ErrorKind::kMemory,
        fmt::format("out of host memory to spill to: {} bytes asked for, with {} left", bytes,
                    left));
  }
  aside_ += bytes;
  const bool cache_is_in_the_way = usage_.cached > Unspent();
  lock.unlock();
  if (cache_is_in_the_way) DropCached();
  const absl::StatusOr<std::byte*> data = device_.Allocate(bytes);
  if (!data.ok()) {
    count(-bytes);
    return data.status();
  }
  return std::shared_ptr<std::byte>(*data, [this, count, bytes](std::byte* freed) {
    device_.Free(freed, bytes);
    count(-bytes);
  });
}

int64_t Pool::RoomAside(const Owner* requester) const {
  const Owner::Standing standing = AskerFor(requester).standing;
  const int64_t all = std::max(limit_, device_.info().memory_bytes);
  const std::lock_guard lock(mutex_);
  return Unspent() - ReservedBytes(all, standing.held);
}

int64_t Pool::Unspent() const {
  return std::max(limit_, device_.info().memory_bytes) - usage_.in_use - overhead_ - aside_;
}

int64_t Pool::Unused() const { return std::min(limit_ - usage_.in_use - overhead_, Unspent()); }

int64_t Pool::ReservedFrom(const Asker& asker, int64_t more) const {
  if (!is_host_ || asker.owner == nullptr || asker.standing.limit <= limit_) return 0;
  return ReservedBytes(limit_, asker.standing.held + more);
}

Pool::Asker Pool::AskerFor(const Owner* owner) const {
  return {owner, is_host_ && owner != nullptr ? owner->OnHost() : Owner::Standing{}};
}

absl::Status Pool::CheckFits(int64_t bytes, const Asker& asker) const {
  const std::lock_guard lock(mutex_);
  return bytes <= Unused() - ReservedFrom(asker) ? absl::OkStatus() : Exhausted(bytes, asker);
}

// Before more memory is taken. What a tenant has freed must not take it beyond its quota either.
void Pool::Tidy(const Asker& asker) {
  std::unique_lock lock(mutex_);
  const bool is_stale = usage_.cached > limit_ / kStaleCacheDivisor;
  const bool is_over_quota = CachedBy(asker.owner) > std::max<int64_t>(asker.standing.headroom, 0);
  lock.unlock();
  if (is_stale) {
    DropCached();
  } else if (is_over_quota) {
    DropCachedIf([&](const Allocation& one) { return one.owner == asker.owner && IsIdle(one); });
  }
  const int64_t limit = std::min(limit_, asker.standing.limit);
  if (heap_freed_ > std::max(kLeastWorthTrimming, limit / kUntrimmedDivisor)) {
    heap_freed_ = 0;
    malloc_trim(0);
  }
}

void Pool::DropCached() { DropCachedIf(IsIdle); }

void Pool::DropCachedOf(const void* user) {
  DropCachedIf(
      [&](const Allocation& allocation) { return allocation.user == user && IsIdle(allocation); });
}

bool Pool::DropShared() {
  {
    const std::lock_guard lock(mutex_);
    if (!cache_.contains(kServesNobody)) return false;
  }
  DropCachedIf([](const Allocation& allocation) {
    return allocation.shared != nullptr && IsIdle(allocation);
  });
  return true;
}

Pool::Usage Pool::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

Pool::Busy Pool::BusyFor(const Owner* owner) const {
  Busy busy;
  const std::lock_guard lock(mutex_);
  for (const auto& [size, allocation] : cache_) {
    if (IsIdle(allocation)) continue;
    (allocation.IsOnlyUsedBy(owner) ? busy.own : busy.others) += allocation.bytes;
  }
  return busy;
}

int64_t Pool::CachedBy(const Owner* owner) const {
  const auto found = cached_by_.find(owner);
  return found != cached_by_.end() ? found->second : 0;
}

void Pool::CountCached(const Allocation& allocation, int sign) {
  usage_.cached += sign * allocation.bytes;
  if (is_host_) cached_by_[allocation.owner] += sign * allocation.bytes;
}

std::optional<Allocation> Pool::Reuse(int64_t bytes, StreamId stream, const Asker& asker) {
  const std::lock_guard lock(mutex_);
  const int64_t most = Unused() - ReservedFrom(asker);
  auto candidate = cache_.lower_bound(bytes);
  for (int tried = 0; tried < kMaxCandidates && candidate != cache_.end(); ++tried, ++candidate) {
    const int64_t size = candidate->first;
    if (size - bytes > std::min(size / kWasteDivisor, limit_ / kLimitWasteDivisor)) break;
    if (size > most) break;
    if (!IsUsableOn(candidate->second, stream)) continue;
    CountCached(candidate->second, -1);
    usage_.in_use += size;
    candidate->second.lent = false;
    return std::move(cache_.extract(candidate).mapped());
  }
  return std::nullopt;
}

absl::StatusOr<Allocation> Pool::Grow(int64_t bytes, bool shared, const Asker& asker) {
  if (shared) return GrowShared(bytes, asker);
  ARRAYD_RETURN_IF_ERROR(Reserve(bytes, asker));
  absl::StatusOr<std::byte*> data = slabs_.Allocate(bytes);
  if (data.ok()) return Allocation{.data = *data, .bytes = bytes, .device = &device_};
  Unreserve(bytes);
  return data.status();
}

absl::StatusOr<Allocation> Pool::GrowShared(int64_t bytes, const Asker& asker) {
  ARRAYD_RETURN_IF_ERROR(Reserve(bytes, asker));
  absl::StatusOr<std::unique_ptr<kernels::SharedMemory>> memory;
  if (++shared_count_ > max_shared_) {
    memory = model::Error(model::ErrorKind::kMemory,
                          fmt::format("{} can have {} mapped buffers at once, over all sessions",
                                      device_.info().name, max_shared_));
  } else {
    slabs_.TrimToFit(shared_bytes_ + bytes);
    memory = device_.AllocateShared(bytes);
    if (absl::IsResourceExhausted(memory.status()) && Trim())
      memory = device_.AllocateShared(bytes);
  }
  // Only now is its padding known.
  absl::Status status = memory.ok() ? Reserve((*memory)->bytes() - bytes, asker) : memory.status();
  if (!status.ok()) {
    --shared_count_;
    Unreserve(bytes);
    return status;
  }
  Allocation allocation{.data = (*memory)->data(), .bytes = (*memory)->bytes(), .device = &device_};
  allocation.shared = *std::move(memory);
  shared_bytes_ += allocation.bytes;
  return allocation;
}

absl::Status Pool::Reserve(int64_t bytes, const Asker& asker) {
  const std::lock_guard lock(mutex_);
  // What it has freed behind a long kernel is of no use to others either.
  if (bytes > Unused() - usage_.cached - ReservedFrom(asker, CachedBy(asker.owner))) {
    return Exhausted(bytes, asker);
  }
  usage_.in_use += bytes;
  return absl::OkStatus();
}

void Pool::Unreserve(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  usage_.in_use -= bytes;
}

Fences Pool::CachedFences() const {
  Fences fences;
  const std::lock_guard lock(mutex_);
  for (const auto& [size, allocation] : cache_) {
    fences.insert(fences.end(), allocation.fences.begin(), allocation.fences.end());
  }
  return fences;
}

absl::Status Pool::Exhausted(int64_t bytes, const Asker& asker) const {
  const int64_t used = usage_.in_use + overhead_;
  std::string message = fmt::format("out of memory on {}: {} bytes asked for, with {} in use of {}",
                                    device_.info().name, bytes, used, used + Unused());
  if (overhead_ > 0) message += fmt::format(" ({} of them as overhead)", overhead_);
  if (const int64_t reserved = ReservedFrom(asker); reserved > 0 && bytes <= Unused()) {
    message += fmt::format("; a tenant without a quota must leave {} for the others", reserved);
  }
  return model::Error(model::ErrorKind::kMemory, message);
}

// For one that counts as cached, and is out of the cache.
void Pool::Release(Allocation& allocation) {
  if (allocation.shared == nullptr) {
    slabs_.Free(allocation.data, allocation.bytes);
    if (is_host_ && allocation.bytes < kSmallBytes) heap_freed_ += allocation.bytes;
  } else {
    allocation.shared.reset();
    --shared_count_;
  }
  const std::lock_guard lock(mutex_);
  CountCached(allocation, -1);
}

void Pool::DropCachedIf(const std::function<bool(const Allocation&)>& chosen) {
  const std::lock_guard dropping(dropping_);
  std::vector<Allocation> dropped;
  {
    const std::lock_guard lock(mutex_);
    for (auto entry = cache_.begin(); entry != cache_.end();) {
      const auto current = entry++;
      if (chosen(current->second)) dropped.push_back(std::move(cache_.extract(current).mapped()));
    }
  }
  for (Allocation& allocation : dropped) Release(allocation);
}

}  // namespace arrayd::memory
