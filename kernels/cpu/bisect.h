#pragma once

#include <algorithm>
#include <cstdint>

namespace arrayd::kernels::cpu {

// How many searches to make together: their state stays in the nearest cache.
inline constexpr int64_t kSearchBatch = 256;

// Sets places[i] to the number of leading entries, out of `length`, for which precedes(entry, i)
// holds. All `count` searches take each step together and without branching, so their cache misses
// overlap. Whatever `precedes` answers, every entry asked about and every place is in range.
template <class Predicate>
void Bisect(int64_t length, int64_t count, int64_t* __restrict places, Predicate precedes) {
  std::fill_n(places, count, 0);
  for (int64_t candidates = length + 1; candidates > 1; candidates -= candidates / 2) {
    const int64_t half = candidates / 2;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      places[i] += half & -static_cast<int64_t>(precedes(places[i] + half - 1, i));
    }
  }
}

}  // namespace arrayd::kernels::cpu
