#include "kernels/cuda/user_kernels/frame.h"

#include <algorithm>
#include <bitset>
#include <functional>

#include "absl/container/inlined_vector.h"
#include "kernels/cuda/skeleton/user_parameters.h"

namespace arrayd::kernels::cuda {
namespace {

using Kind = ir::Statement::Kind;
using Variables = std::bitset<ir::kMaxVariables>;

// No path is longer without a pause. Even a cheap statement may wait for memory.
constexpr int kMostStepsBetweenPauses = 8192;
constexpr int kLeastStepsOfAStatement = 32;

constexpr size_t kMostInRegisters = 64;
// Over all pauses. It bounds the code that saves and restores.
constexpr int kMostSaves = 512;

// Past the last statement is the function's end.
absl::InlinedVector<int, 2> SuccessorsOf(const ir::Verified& verified, int position) {
  const std::vector<ir::Statement>& statements = verified.function().statements;
  const int opener = verified.opener_of(position);
  switch (statements[position].kind) {
    case Kind::kIf:
      return {position + 1, verified.else_of(position) + 1};
    case Kind::kElse:
    case Kind::kLeave:
      return {verified.end_of(opener) + 1};
    case Kind::kEnd:
      return {statements[opener].kind == Kind::kLoop ? opener : position + 1};
    case Kind::kFail:
      return {};
    default:
      return {position + 1};
  }
}

std::vector<Frame::Pause> PausesOf(const ir::Verified& verified) {
  const ir::Function& function = verified.function();
  std::vector<Frame::Pause> pauses;
  // On the longest way to each statement. A short loop need not look at the clock.
  std::vector<int> steps_before(function.statements.size() + 1);
  for (int i = 0; i < std::ssize(function.statements); ++i) {
    const ir::Statement& statement = function.statements[i];
    int steps = steps_before[i];
    const bool is_due = statement.assigns() && steps >= kMostStepsBetweenPauses;
    if (is_due || statement.kind == Kind::kLoop) pauses.push_back({.statement = i});
    if (is_due) steps = 0;
    steps += std::max(ir::StepsIn(function, statement), kLeastStepsOfAStatement);
    for (const int next : SuccessorsOf(verified, i)) {
      if (next > i) steps_before[next] = std::max(steps_before[next], steps);
    }
  }
  return pauses;
}

// Before each statement, the locals whose values may still be read.
std::vector<Variables> LiveLocals(const ir::Verified& verified) {
  const ir::Function& function = verified.function();
  const auto read = [&](int variable, Variables& live) {
    if (function.variables[variable].role == ir::Variable::Role::kLocal) live.set(variable);
  };
  std::vector<Variables> live(function.statements.size() + 1);
  for (const int result : function.results) read(result, live.back());
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = std::ssize(function.statements) - 1; i >= 0; --i) {
      const ir::Statement& statement = function.statements[i];
      Variables before;
      for (const int next : SuccessorsOf(verified, i)) before |= live[next];
      if (statement.assigns()) before.reset(statement.target);
      for (const int input : statement.inputs) read(input, before);
      changed |= before != live[i];
      live[i] = before;
    }
  }
  return live;
}

// For each variable, how many loops lie around its innermost use.
std::vector<int> DepthsOfUse(const ir::Verified& verified) {
  const ir::Function& function = verified.function();
  std::vector<int> depths(function.variables.size());
  int depth = 0;
  for (int i = 0; i < std::ssize(function.statements); ++i) {
    const ir::Statement& statement = function.statements[i];
    if (statement.kind == Kind::kLoop) ++depth;
    if (statement.kind == Kind::kEnd) {
      depth -= function.statements[verified.opener_of(i)].kind == Kind::kLoop ? 1 : 0;
    }
    for (const int input : statement.inputs) depths[input] = std::max(depths[input], depth);
  }
  return depths;
}

}  // namespace

Frame FrameOf(const ir::Verified& verified) {
  const std::vector<ir::Variable>& variables = verified.function().variables;
  const std::vector<Variables> live = LiveLocals(verified);
  Frame frame{.pauses = PausesOf(verified), .homes = std::vector<Frame::Home>(variables.size())};

  Variables needs_a_home;
  for (const Frame::Pause& pause : frame.pauses) needs_a_home |= live[pause.statement];
  for (const Variables& crowd : live) {
    if (crowd.count() > kMostInRegisters) needs_a_home |= crowd;
  }
  if (frame.pauses.empty() && needs_a_home.none()) return frame;

  std::vector<int> hottest_first;
  for (int i = 0; i < std::ssize(variables); ++i) {
    if (needs_a_home[i]) hottest_first.push_back(i);
  }
  const std::vector<int> depths = DepthsOfUse(verified);
  std::ranges::stable_sort(hottest_first, std::greater(), [&](int i) { return depths[i]; });

  frame.words = kProgressWords;
  size_t in_registers = 0;
  int64_t saves = 0;
  for (const int variable : hottest_first) {
    const auto is_live = [&](const Frame::Pause& pause) { return live[pause.statement][variable]; };
    const int64_t own_saves = std::ranges::count_if(frame.pauses, is_live);
    const bool stays = in_registers == kMostInRegisters || saves + own_saves > kMostSaves;
    frame.homes[variable] = {frame.words, stays};
    frame.words += model::SizeOf(variables[variable].dtype) > int{sizeof(Field)} ? 2 : 1;
    if (stays) {
      if (live[0][variable]) frame.cleared.push_back(variable);
      continue;
    }
    ++in_registers;
    saves += own_saves;
    for (Frame::Pause& pause : frame.pauses) {
      if (is_live(pause)) pause.saved.push_back(variable);
    }
  }
  return frame;
}

}  // namespace arrayd::kernels::cuda
