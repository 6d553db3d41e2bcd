// Orders basic blocks topologically, keeping each loop contiguous and giving it a single back
// edge at its end. Lanes that leave a loop or skip part of it then wait for the rest of the warp.

#include <algorithm>

#include "tests/gpusim/ptx/program.h"

namespace arrayd::gpusim {
namespace {

constexpr int kNone = -1;

struct BasicBlock {
  // The instructions, without the branch that may end them.
  uint32_t begin = 0;
  uint32_t end = 0;
  const Instruction* branch = nullptr;
  int taken = kNone;
  int next = kNone;
};

bool EndsEveryLane(const Instruction& in) {
  return !in.guarded && (in.flow == Flow::kBranch || in.flow == Flow::kExit);
}

std::vector<BasicBlock> SplitIntoBlocks(const std::vector<Instruction>& code) {
  std::vector<int> block_at(code.size() + 1, kNone);
  block_at[0] = 0;
  for (size_t pc = 0; pc < code.size(); ++pc) {
    if (code[pc].flow == Flow::kBranch) block_at[code[pc].target] = 0;
    if (code[pc].flow == Flow::kBranch || code[pc].flow == Flow::kExit) block_at[pc + 1] = 0;
  }
  std::vector<BasicBlock> blocks;
  for (uint32_t pc = 0; pc < code.size(); ++pc) {
    if (block_at[pc] != kNone) {
      block_at[pc] = blocks.size();
      blocks.push_back({.begin = pc});
    }
    blocks.back().end = pc + 1;
  }
  for (BasicBlock& block : blocks) {
    const Instruction& last = code[block.end - 1];
    if (!EndsEveryLane(last)) block.next = block_at[block.end];
    if (last.flow != Flow::kBranch) continue;
    block.branch = &last;
    block.taken = block_at[last.target];
    --block.end;
  }
  return blocks;
}

class Orderer {
 public:
  explicit Orderer(std::vector<BasicBlock>& blocks)
      : blocks_(blocks), visit_(blocks.size(), kUnvisited) {}

  std::vector<int> Order() {
    Place(0);
    return std::move(order_);
  }

 private:
  static constexpr int kUnvisited = -1;
  static constexpr int kFinished = INT32_MAX;

  // Places the unvisited blocks that `entry` reaches.
  void Place(int entry) {
    std::vector<std::vector<int>> components;
    FindComponents(entry, components);
    std::reverse(components.begin(), components.end());
    for (const std::vector<int>& component : components) {
      const int head = component[0];
      if (component.size() == 1 && blocks_[head].taken != head) {
        order_.push_back(head);
      } else {
        PlaceLoop(component);
      }
    }
  }

  void PlaceLoop(const std::vector<int>& members) {
    const int head = members[0];
    const int latch = blocks_.size();
    blocks_.push_back({.next = head});
    visit_.push_back(kFinished);
    for (const int member : members) {
      if (blocks_[member].taken == head) blocks_[member].taken = latch;
      if (blocks_[member].next == head) blocks_[member].next = latch;
      visit_[member] = kUnvisited;
    }
    Place(head);
    order_.push_back(latch);
  }

  // Tarjan's algorithm. Components come out last first, each starting with its entry.
  int FindComponents(int block, std::vector<std::vector<int>>& components) {
    const int depth = stack_.size();
    int lowest = visit_[block] = depth;
    stack_.push_back(block);
    for (const int successor : {blocks_[block].taken, blocks_[block].next}) {
      if (successor == kNone) continue;
      const int seen = visit_[successor];
      lowest = std::min(lowest, seen == kUnvisited ? FindComponents(successor, components) : seen);
    }
    if (lowest == depth) {
      components.emplace_back(stack_.begin() + depth, stack_.end());
      stack_.resize(depth);
      for (const int member : components.back()) visit_[member] = kFinished;
    }
    return lowest;
  }

  std::vector<BasicBlock>& blocks_;
  std::vector<int> visit_;
  std::vector<int> stack_;
  std::vector<int> order_;
};

}  // namespace

std::vector<Instruction> OrderForReconvergence(const std::vector<Instruction>& code) {
  std::vector<BasicBlock> blocks = SplitIntoBlocks(code);
  const std::vector<int> order = Orderer(blocks).Order();

  std::vector<Instruction> ordered;
  std::vector<uint32_t> start(blocks.size());
  for (size_t i = 0; i < order.size(); ++i) {
    const BasicBlock& block = blocks[order[i]];
    const int following = i + 1 < order.size() ? order[i + 1] : kNone;
    start[order[i]] = ordered.size();
    ordered.insert(ordered.end(), code.begin() + block.begin, code.begin() + block.end);
    if (block.branch != nullptr) {
      ordered.push_back(*block.branch);
      ordered.back().target = block.taken;
    }
    if (block.next != kNone && block.next != following) {
      ordered.push_back({.flow = Flow::kBranch,
                         .target = static_cast<uint32_t>(block.next),
                         .source = ordered.back().source});
    }
  }
  for (Instruction& in : ordered) {
    if (in.flow == Flow::kBranch) in.target = start[in.target];
  }
  return ordered;
}

}  // namespace arrayd::gpusim
