#include "kernels/cpu/runtime/scratch.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "kernels/cpu/loops/loops.h"

namespace arrayd::kernels::cpu {
namespace {

struct alignas(kLineBytes) Line {
  std::byte bytes[kLineBytes];
};

struct Block {
  std::unique_ptr<Line[]> lines;
  int64_t size = 0;
};

constexpr int64_t kMinBlockLines = (128 << 10) / kLineBytes;
constexpr size_t kBlocksKept = 8;

}  // namespace

struct Scratch::Stack {
  static Stack& OfThisThread() {
    thread_local Stack stack;
    return stack;
  }

  std::vector<Block> blocks;
  size_t block = 0;
  int64_t used = 0;  // Lines of blocks[block].
};

Scratch::Scratch()
    : stack_(Stack::OfThisThread()), first_block_(stack_.block), first_used_(stack_.used) {}

Scratch::~Scratch() {
  stack_.block = first_block_;
  stack_.used = first_used_;
  if (stack_.blocks.size() > first_block_ + kBlocksKept) {
    stack_.blocks.resize(first_block_ + kBlocksKept);
  }
}

std::byte* Scratch::Take(int64_t bytes) {
  const int64_t lines = (bytes + kLineBytes - 1) / kLineBytes + 1;
  for (;; ++stack_.block, stack_.used = 0) {
    if (stack_.block == stack_.blocks.size()) stack_.blocks.emplace_back();
    Block& block = stack_.blocks[stack_.block];
    if (stack_.used == 0 && block.size < lines) {
      const int64_t size = std::max(lines, kMinBlockLines);
      // Left uninitialised, so that only what is used becomes resident.
      block = {std::make_unique_for_overwrite<Line[]>(size), size};
    }
    if (stack_.used + lines <= block.size) {
      stack_.used += lines;
      return reinterpret_cast<std::byte*>(&block.lines[stack_.used - lines]);
    }
  }
}

}  // namespace arrayd::kernels::cpu
