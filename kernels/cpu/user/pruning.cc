#include "kernels/cpu/user/pruning.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace arrayd::kernels::cpu::user {
namespace {

using Kind = Instruction::Kind;

// Returns how often each value is still read or written.
std::vector<int> DropUnused(LaneCode& code) {
  std::vector<Instruction>& all = code.instructions;
  std::vector<int> reads(code.values.size());
  std::vector<bool> is_jumped_to(code.labels);
  const auto count_reads = [&](const Instruction& instruction, int change) {
    for (const ValueId input : instruction.in) {
      if (input != kNoValue) reads[input] += change;
    }
  };
  for (const Instruction& instruction : all) {
    count_reads(instruction, 1);
    if (instruction.kind > Kind::kLabel) is_jumped_to[instruction.number] = true;
  }
  auto kept = all.rbegin();
  for (auto each = all.rbegin(); each != all.rend(); ++each) {
    if (each->is_pure() && reads[each->target] == 0) {
      count_reads(*each, -1);
    } else if (each->kind != Kind::kLabel || is_jumped_to[each->number]) {
      *kept++ = *each;
    }
  }
  all.erase(all.begin(), kept.base());

  std::vector<int> mentions = std::move(reads);
  for (const Instruction& instruction : all) {
    if (instruction.target != kNoValue) ++mentions[instruction.target];
  }
  return mentions;
}

void DropMoves(LaneCode& code, const std::vector<int>& mentions) {
  std::vector<Instruction>& all = code.instructions;
  std::vector<int> last_mention(code.values.size(), -1);
  int last_label = -1;
  int count = 0;
  // Whether the move can be done by `producer`, which is the last to mention what it moves.
  const auto can_absorb = [&](int producer, const Instruction& move) {
    const ValueId moved = move.in[0];
    if (producer <= last_label || mentions[moved] != 2 || all[producer].target != moved ||
        code.values[moved].reach != code.values[move.target].reach) {
      return false;
    }
    // A loop may not write over a block that it reads as one element.
    return last_mention[move.target] < producer + (all[producer].kind == Kind::kCall ? 0 : 1);
  };
  for (const Instruction instruction : all) {  // NOLINT(performance-for-range-copy): it is moved.
    if (instruction.kind == Kind::kMove) {
      if (const int producer = last_mention[instruction.in[0]]; can_absorb(producer, instruction)) {
        all[producer].target = instruction.target;
        last_mention[instruction.target] = producer;
        continue;
      }
    }
    if (instruction.names_label()) last_label = count;
    for (const ValueId input : instruction.in) {
      if (input != kNoValue) last_mention[input] = count;
    }
    if (instruction.target != kNoValue) last_mention[instruction.target] = count;
    all[count++] = instruction;
  }
  all.resize(count);
}

}  // namespace

void Prune(LaneCode& code) { DropMoves(code, DropUnused(code)); }

}  // namespace arrayd::kernels::cpu::user
