#include "kernels/cuda/runtime/staging_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace arrayd::kernels::cuda {
namespace {

constexpr uint64_t kSmallestBlock = 16 << 10;

bool IsIdle(const StagingPool::Block& block) { return !block.copied || block.copied->Ready(); }

}  // namespace

std::shared_ptr<StagingPool::Block> StagingPool::Take(int64_t bytes) {
  const auto size = static_cast<int64_t>(std::bit_ceil(std::max<uint64_t>(bytes, kSmallestBlock)));
  if (size > limit_bytes_) return nullptr;

  // Pinning and unpinning are slow, so both happen outside the lock.
  std::list<Block> dropped;
  {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(
        returned_, [&](const Block& block) { return block.bytes == size && IsIdle(block); });
    if (found != returned_.end()) {
      Block block{std::move(found->memory), size};
      returned_.erase(found);
      return Lend(std::move(block));
    }
    for (auto next = returned_.begin();
         next != returned_.end() && pinned_bytes_ + size > limit_bytes_;) {
      const auto block = next++;
      if (!IsIdle(*block)) continue;
      pinned_bytes_ -= block->bytes;
      dropped.splice(dropped.end(), returned_, block);
    }
    if (pinned_bytes_ + size > limit_bytes_) return nullptr;
    pinned_bytes_ += size;
  }
  dropped.clear();

  void* memory = nullptr;
  if (context_
          .Call("pinning host memory", &Driver::MemHostAlloc, &memory, static_cast<size_t>(size),
                0U)
          .ok()) {
    return Lend({PinnedMemory(static_cast<std::byte*>(memory), {&context_}), size});
  }
  const std::lock_guard lock(mutex_);
  pinned_bytes_ -= size;
  return nullptr;
}

std::shared_ptr<StagingPool::Block> StagingPool::Lend(Block block) {
  return {new Block(std::move(block)), [this](Block* lent) {
            const std::unique_ptr<Block> owner(lent);
            const std::lock_guard lock(mutex_);
            returned_.push_back(std::move(*owner));
          }};
}

}  // namespace arrayd::kernels::cuda
