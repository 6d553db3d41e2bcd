#include "kernels/cuda/runtime/pinned_ranges.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace arrayd::kernels::cuda {

bool PinnedRanges::Pin(std::span<std::byte> memory, const std::shared_ptr<const void>& owner) {
  std::unique_lock lock(mutex_);
  const auto find = [&] {
    return std::ranges::find(ranges_, memory.data(),
                             [](const Range& range) { return range.memory.data(); });
  };
  if (find() == ranges_.end() && std::ssize(memory) > RoomLeft()) {
    lock.unlock();
    Trim();
    lock.lock();
  }
  if (const auto known = find(); known != ranges_.end()) return known->registered != nullptr;
  if (std::ssize(memory) > RoomLeft()) return false;
  // No Trim takes it while the caller has its owner.
  Range& range = ranges_.emplace_back(Range{memory, owner});
  lock.unlock();

  // Not through Call: whatever the driver calls its refusal, it is no fault of the GPU.
  if (!context_.MakeCurrent().ok()) return false;
  const CUresult result =
      context_.driver().MemHostRegister(memory.data(), memory.size(), CU_MEMHOSTREGISTER_PORTABLE);
  if (result != CUDA_SUCCESS) {
    spdlog::debug("a session's transfers are staged, since its ring cannot be pinned: {}",
                  context_.driver().Describe(result));
    return false;
  }
  lock.lock();
  range.registered = {memory.data(), {&context_}};
  return true;
}

void PinnedRanges::Trim() {
  std::list<Range> forsaken;  // Unlocking is slow, so this outlives the lock.
  const std::lock_guard lock(mutex_);
  for (auto next = ranges_.begin(); next != ranges_.end();) {
    const auto range = next++;
    if (range->owner.use_count() == 1) forsaken.splice(forsaken.end(), ranges_, range);
  }
}

int64_t PinnedRanges::RoomLeft() const {
  int64_t left = limit_bytes_;
  for (const Range& range : ranges_) left -= std::ssize(range.memory);
  return left;
}

}  // namespace arrayd::kernels::cuda
