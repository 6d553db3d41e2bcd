#include "kernels/cpu/runtime/scratch.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <mutex>
#include <new>
#include <tuple>
#include <vector>

#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/runtime/heap.h"
#include "kernels/cpu/runtime/machine.h"

namespace arrayd::kernels::cpu {
namespace {

struct Block {
  struct Free {
    void operator()(std::byte* data) const { FreeOnHeap(data, bytes); }
    int64_t bytes;
  };

  // Left uninitialised, so that only what is used becomes resident.
  explicit Block(int64_t bytes) : data(AllocateOnHeap(bytes), {bytes}) {
    if (data == nullptr) throw std::bad_alloc();
  }

  int64_t bytes() const { return data.get_deleter().bytes; }

  std::unique_ptr<std::byte, Free> data;
  const void* last_user = nullptr;
};

// The blocks that no thread is using, within a bound. There are far more threads than can compute
// at once, so none may keep its own. Thread-safe.
class Shelf {
 public:
  static Shelf& OfProcess() {
    static auto* const shelf = new Shelf;
    return *shelf;
  }

  // By preference one that is still in the cache of `user`.
  Block Take(int64_t bytes, const void* user) {
    std::unique_lock lock(mutex_);
    const auto serves = [&](const Block& block) {
      return block.bytes() >= bytes && block.bytes() <= 2 * bytes;
    };
    const auto best = std::ranges::min_element(blocks_, {}, [&](const Block& block) {
      return std::tuple(!serves(block), block.last_user != user, block.bytes());
    });
    if (best == blocks_.end() || !serves(*best)) {
      lock.unlock();
      return Block(bytes);
    }
    Block block = std::move(*best);
    blocks_.erase(best);
    bytes_ -= block.bytes();
    return block;
  }

  void Put(Block block, const void* user) {
    block.last_user = user;
    std::vector<Block> dropped;  // They are freed outside the lock.
    const std::lock_guard lock(mutex_);
    bytes_ += block.bytes();
    blocks_.push_back(std::move(block));
    DropOldest(most_bytes_, dropped);
  }

  void Clear() {
    std::vector<Block> dropped;
    const std::lock_guard lock(mutex_);
    DropOldest(0, dropped);
  }

 private:
  void DropOldest(int64_t most_bytes, std::vector<Block>& dropped) {
    auto end = blocks_.begin();
    for (; bytes_ > most_bytes; ++end) bytes_ -= end->bytes();
    std::move(blocks_.begin(), end, std::back_inserter(dropped));
    blocks_.erase(blocks_.begin(), end);
  }

  const int64_t most_bytes_ = int64_t{16 + 2 * UsableCores()} << 20;
  std::mutex mutex_;
  std::vector<Block> blocks_;  // The last used is last.
  int64_t bytes_ = 0;
};

}  // namespace

struct Scratch::Stack {
  static Stack& OfThisThread() {
    thread_local Stack stack;
    return stack;
  }

  Stack() { blocks.emplace_back(kOwnBytes); }

  std::vector<Block> blocks;  // All but the first are from the shelf.
  int64_t used = 0;           // Bytes of the last.
};

Scratch::Scratch()
    : stack_(Stack::OfThisThread()),
      first_blocks_(stack_.blocks.size()),
      first_used_(stack_.used) {}

Scratch::~Scratch() {
  stack_.used = first_used_;
  for (; stack_.blocks.size() > first_blocks_; stack_.blocks.pop_back()) {
    Shelf::OfProcess().Put(std::move(stack_.blocks.back()), &stack_);
  }
}

std::byte* Scratch::Take(int64_t bytes) {
  bytes = ((bytes + kLineBytes - 1) / kLineBytes + 1) * kLineBytes;
  if (stack_.used + bytes > stack_.blocks.back().bytes()) {
    // With room for the small requests that tend to follow.
    stack_.blocks.push_back(Shelf::OfProcess().Take(bytes + kOwnBytes, &stack_));
    stack_.used = 0;
  }
  stack_.used += bytes;
  return stack_.blocks.back().data.get() + stack_.used - bytes;
}

void Scratch::Trim() { Shelf::OfProcess().Clear(); }

}  // namespace arrayd::kernels::cpu
