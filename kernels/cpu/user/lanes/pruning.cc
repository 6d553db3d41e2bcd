#include "kernels/cpu/user/lanes/pruning.h"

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

// Has each temporary that is only moved to a variable computed into that, in place of the move.
void DropMoves(LaneCode& code, const std::vector<int>& mentions) {
  std::vector<Instruction>& all = code.instructions;
  std::vector<int> last_write(code.values.size(), -1);
  std::vector<bool> is_dropped(all.size());
  int last_label = -1;
  const auto can_replace = [&](const Instruction& move, int position) {
    const ValueId moved = move.in[0];
    if (position <= last_label || mentions[moved] != 2 || !all[position].is_pure() ||
        code.values[moved].reach != code.values[move.target].reach) {
      return false;
    }
    return std::ranges::all_of(all[position].in, [&](ValueId input) {
      // A loop may not write over a block that it reads as one element.
      if (input == move.target && all[position].kind == Kind::kCall) return false;
      return input == kNoValue || last_write[input] < position;
    });
  };
  for (int i = 0; i < std::ssize(all); ++i) {
    if (all[i].kind == Kind::kMove) {
      if (const int producer = last_write[all[i].in[0]]; can_replace(all[i], producer)) {
        all[producer].target = all[i].target;
        all[i] = all[producer];
        is_dropped[producer] = true;
      }
    }
    if (all[i].names_label()) last_label = i;
    if (all[i].target != kNoValue) last_write[all[i].target] = i;
  }
  size_t kept = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!is_dropped[i]) all[kept++] = all[i];
  }
  all.resize(kept);
}

}  // namespace

void Prune(LaneCode& code) { DropMoves(code, DropUnused(code)); }

}  // namespace arrayd::kernels::cpu::user
