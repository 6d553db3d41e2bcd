#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/cpu/user/lanes/lane_code.h"

namespace arrayd::kernels::cpu::user {

// From where to where in flat code each of some things must be kept, and how much it is used.
class Lifetimes {
 public:
  struct Life {
    int first = -1;  // Negative if it is never mentioned.
    int last = -1;
    float weight = 0;  // Of its mentions, among which those in loops count for more.
  };

  explicit Lifetimes(size_t things) : lives_(things) {}

  // Goes on to the next instruction.
  void Advance(Instruction::Kind kind);
  // Nothing may be read in one turn of a loop that an earlier turn wrote, unless it is also
  // mentioned outside that loop.
  void Mention(int thing);

  // Of a mention in the instruction at hand.
  float weight_here() const { return loops_[open_].weight; }

  std::vector<Life> Finish() &&;

 private:
  struct Span {
    int first;
    int last;
    int outer;
    float weight;
  };

  std::vector<Life> lives_;
  std::vector<Span> loops_ = {{0, INT32_MAX, 0, 1}};  // The first stands for all the code.
  std::vector<int> loop_at_;                          // For each instruction, the innermost.
  int open_ = 0;
};

// Places things one after another in memory, where those that are not alive together may overlap.
// Sizes are multiples of the alignment, and few are different. A thing of size 0 gets no place.
struct Placement {
  std::vector<int> offsets;
  int bytes = 0;
};
Placement Place(std::span<const Lifetimes::Life> lives, std::span<const int> sizes);

}  // namespace arrayd::kernels::cpu::user
