#include "kernels/cpu/user/lanes/lifetimes.h"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <utility>

namespace arrayd::kernels::cpu::user {

void Lifetimes::Advance(Instruction::Kind kind) {
  using enum Instruction::Kind;
  constexpr float kTurnsOfALoop = 8;
  const auto position = static_cast<int>(loop_at_.size());
  if (kind == kLoop || kind == kBegin) {
    loops_.push_back({position, position, open_, loops_[open_].weight * kTurnsOfALoop});
    open_ = static_cast<int>(loops_.size()) - 1;
  }
  loop_at_.push_back(open_);
  if (kind == kRepeat || kind == kNext) {
    loops_[open_].last = position;
    open_ = loops_[open_].outer;
  }
}

void Lifetimes::Mention(int thing) {
  Life& life = lives_[thing];
  life.last = static_cast<int>(loop_at_.size()) - 1;
  if (life.first < 0) life.first = life.last;
  life.weight += weight_here();
}

// What is mentioned both inside and outside a loop lives through all of it.
std::vector<Lifetimes::Life> Lifetimes::Finish() && {
  for (Life& life : lives_) {
    if (life.first < 0) continue;
    const Life mentioned = life;
    for (int i = loop_at_[life.first]; loops_[i].last < mentioned.last; i = loops_[i].outer) {
      life.first = loops_[i].first;
    }
    for (int i = loop_at_[life.last]; loops_[i].first > mentioned.first; i = loops_[i].outer) {
      life.last = loops_[i].last;
    }
  }
  return std::move(lives_);
}

Placement Place(std::span<const Lifetimes::Life> lives, std::span<const int> sizes) {
  using Pair = std::pair<int, int>;
  std::vector<Pair> births;
  for (int i = 0; i < std::ssize(lives); ++i) {
    if (lives[i].first >= 0 && sizes[i] > 0) births.emplace_back(lives[i].first, i);
  }
  std::ranges::stable_sort(births, {}, &Pair::first);

  Placement placement{std::vector<int>(lives.size())};
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> deaths;
  std::map<int, std::vector<int>> free;  // By size.
  for (const auto& [first, thing] : births) {
    for (; !deaths.empty() && deaths.top().first < first; deaths.pop()) {
      free[sizes[deaths.top().second]].push_back(placement.offsets[deaths.top().second]);
    }
    if (std::vector<int>& fitting = free[sizes[thing]]; fitting.empty()) {
      placement.offsets[thing] = std::exchange(placement.bytes, placement.bytes + sizes[thing]);
    } else {
      placement.offsets[thing] = fitting.back();
      fitting.pop_back();
    }
    deaths.emplace(lives[thing].last, thing);
  }
  return placement;
}

}  // namespace arrayd::kernels::cpu::user
