#include "kernels/cpu/program/passes.h"

#include <algorithm>
#include <array>

namespace arrayd::kernels::cpu {
namespace {

using model::Op;
using enum Link::Kind;

// An op's link for when the chain holds its first input, and for when it holds the second.
struct Form {
  Op op;
  Link::Kind on_first;
  Link::Kind on_second;
};

constexpr std::array<Form, 7> kForms = {{
    {Op::kAdd, kAdd, kAddTo},
    {Op::kSubtract, kSubtract, kSubtractFrom},
    {Op::kMultiply, kMultiply, kMultiplyInto},
    {Op::kDivide, kDivide, kDivideInto},
    {Op::kSqrt, kSqrt, kSqrt},
    {Op::kAbs, kAbs, kAbs},
    {Op::kNegative, kNegative, kNegative},
}};

// The link that computes an instruction from one of its inputs.
Link LinkFrom(int held, const Schedule::Instruction& instruction) {
  const int first = instruction.in[0];
  const int second = instruction.in[1];
  if (instruction.op == Op::kMultiply && first == second) return {kSquare, held};
  const Form& form = *std::ranges::find(kForms, instruction.op, &Form::op);
  return held == first ? Link{form.on_first, second} : Link{form.on_second, first};
}

bool ReadsValue(Link link) { return link.kind != kStore && link.kind < kSquare; }

// Drops each store of a value that nothing reads from memory.
void DropNeedlessStores(const Schedule& schedule, std::vector<Schedule::Pass>& passes) {
  std::vector<bool> needed(schedule.values.size());
  for (const Schedule::Port& store : schedule.stores) needed[store.value] = true;
  for (const Schedule::Pass& pass : passes) {
    if (pass.chain == nullptr) {
      for (const int in : schedule.instructions[pass.instruction].in) needed[in] = true;
    }
    for (const Link link : pass.links) {
      if (ReadsValue(link)) needed[link.value] = true;
    }
  }
  for (Schedule::Pass& pass : passes) {
    std::erase_if(pass.links,
                  [&](Link link) { return link.kind == kStore && !needed[link.value]; });
  }
}

}  // namespace

bool IsChainable(Op op) { return std::ranges::count(kForms, op, &Form::op) > 0; }

std::vector<Schedule::Pass> GroupIntoPasses(const Schedule& schedule) {
  std::vector<Schedule::Pass> passes;
  for (int i = 0; i < std::ssize(schedule.instructions); ++i) {
    const Schedule::Instruction& instruction = schedule.instructions[i];
    const bool joins =
        instruction.chain != nullptr && i > 0 && passes.back().chain == instruction.chain;
    if (!joins) passes.push_back({.chain = instruction.chain});
    Schedule::Pass& pass = passes.back();
    pass.instruction = i;
    if (pass.chain == nullptr) continue;

    int held = joins ? schedule.instructions[i - 1].out : -1;
    if (std::ranges::count(instruction.in, held) == 0) {
      held = instruction.in[0];
      pass.links.push_back({kLoad, held});
    }
    pass.links.push_back(LinkFrom(held, instruction));
    pass.links.push_back({kStore, instruction.out});
  }
  DropNeedlessStores(schedule, passes);
  return passes;
}

}  // namespace arrayd::kernels::cpu
