#include "server/memory/pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "proto/model/error.h"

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
  if (!absl::IsResourceExhausted(fresh.status()) || bytes > limit_ - usage().in_use) return fresh;

  // Polled, not awaited: any one block may belong to another session's hour-long kernel.
  Fences busy = CachedFences();
  while (true) {
    const auto ended = [](const Fence& fence) { return fence.event->Ready(); };
    busy.erase(std::remove_if(busy.begin(), busy.end(), ended), busy.end());
    fresh = TryAllocate(bytes, requester);
    const bool gives_up = busy.empty() || !requester.CheckWanted().ok();
    if (!absl::IsResourceExhausted(fresh.status()) || gives_up) return fresh;
    std::this_thread::sleep_for(kPollInterval);
  }
}

absl::StatusOr<Allocation> Pool::TryAllocate(int64_t bytes, Requester requester) {
  if (bytes > limit_ || bytes > INT64_MAX - kGranularity) return Exhausted(bytes);
  bytes = Rounded(bytes);
  if (!requester.shared) {
    if (auto reused = Reuse(bytes, requester.stream)) return *std::move(reused);
  }

  const Usage now = usage();
  if (bytes > limit_ - now.in_use) return Exhausted(bytes);
  if (now.cached > limit_ / kStaleCacheDivisor) DropCached();
  absl::StatusOr<Allocation> fresh = Grow(bytes, requester.shared);
  if (!absl::IsResourceExhausted(fresh.status())) return fresh;
  DropCached();
  return Grow(bytes, requester.shared);
}

void Pool::Free(Allocation allocation) {
  if (allocation.data == nullptr) return;
  const int64_t bytes = allocation.bytes;
  const bool shared = allocation.shared != nullptr;
  if (shared) shared_bytes_ -= bytes;
  {
    const std::lock_guard lock(mutex_);
    usage_.in_use -= bytes;
    usage_.cached += bytes;
    const int64_t size = shared ? kServesNobody : bytes;
    cache_.emplace_hint(cache_.lower_bound(size), size, std::move(allocation));
  }
  if (shared) DropShared();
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

int64_t Pool::RoomAside() const {
  const std::lock_guard lock(mutex_);
  return Unspent();
}

int64_t Pool::Unspent() const {
  return std::max(limit_, device_.info().memory_bytes) - usage_.in_use - aside_;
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

std::optional<Allocation> Pool::Reuse(int64_t bytes, StreamId stream) {
  const std::lock_guard lock(mutex_);
  auto candidate = cache_.lower_bound(bytes);
  for (int tried = 0; tried < kMaxCandidates && candidate != cache_.end(); ++tried, ++candidate) {
    const int64_t size = candidate->first;
    if (size - bytes > std::min(size / kWasteDivisor, limit_ / kLimitWasteDivisor)) break;
    if (!IsUsableOn(candidate->second, stream)) continue;
    usage_.cached -= size;
    usage_.in_use += size;
    return std::move(cache_.extract(candidate).mapped());
  }
  return std::nullopt;
}

absl::StatusOr<Allocation> Pool::Grow(int64_t bytes, bool shared) {
  if (shared) return GrowShared(bytes);
  ARRAYD_RETURN_IF_ERROR(Reserve(bytes));
  absl::StatusOr<std::byte*> data = slabs_.Allocate(bytes);
  if (data.ok()) return Allocation{.data = *data, .bytes = bytes, .device = &device_};
  Unreserve(bytes);
  return data.status();
}

absl::StatusOr<Allocation> Pool::GrowShared(int64_t bytes) {
  ARRAYD_RETURN_IF_ERROR(Reserve(bytes));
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
  absl::Status status = memory.ok() ? Reserve((*memory)->bytes() - bytes) : memory.status();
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

absl::Status Pool::Reserve(int64_t bytes) {
  std::unique_lock lock(mutex_);
  if (bytes > std::min(limit_ - usage_.in_use, Unspent()) - usage_.cached) {
    lock.unlock();
    return Exhausted(bytes);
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

absl::Status Pool::Exhausted(int64_t bytes) const {
  const std::lock_guard lock(mutex_);
  return model::Error(model::ErrorKind::kMemory,
                      fmt::format("out of memory on {}: {} bytes asked for, with {} in use of {}",
                                  device_.info().name, bytes, usage_.in_use,
                                  std::min(limit_, usage_.in_use + Unspent())));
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
  for (Allocation& allocation : dropped) {
    if (allocation.shared == nullptr) {
      slabs_.Free(allocation.data, allocation.bytes);
    } else {
      allocation.shared.reset();
      --shared_count_;
    }
    const std::lock_guard lock(mutex_);
    usage_.cached -= allocation.bytes;
  }
}

}  // namespace arrayd::memory
