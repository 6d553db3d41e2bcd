#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "kernels/cpu/routines/sort_key.h"
#include "kernels/cpu/routines/sort_words.h"
#include "kernels/cpu/runtime/allowance.h"
#include "kernels/cpu/runtime/kernel.h"
#include "kernels/cpu/runtime/scratch.h"

namespace arrayd::kernels::cpu {

// Sorts a long row of such elements. Returns what KeyLoops::encode does.
template <class U>
bool SortByCounting(KeyCode<U> code, const KeyLoops<U>& loops, const std::byte* source, U* target,
                    int64_t length, const Crew& crew) {
  constexpr int64_t kKeys = int64_t{KeyCode<U>::kAll} + 1;
  constexpr int64_t kBatch = 2048;
  const Allowance allowance(crew, kKeys * int64_t{sizeof(int64_t)});
  Scratch scratch;
  // Each key's count, and then where its run ends.
  auto* const ends = scratch.TakeArray<int64_t>(kKeys);
  std::fill_n(ends, kKeys, 0);
  bool lost = false;
  for (int64_t begin = 0; begin < length && !crew.cancelled; begin += kSliceWords) {
    crew.Run(1, [&](int64_t) {
      std::array<U, kBatch> keys;
      for (int64_t at = begin; at < std::min(begin + kSliceWords, length); at += kBatch) {
        const int64_t count = std::min(kBatch, length - at);
        lost |= loops.encode(code, source + at * sizeof(U), keys.data(), count);
        for (int64_t i = 0; i < count; ++i) ++ends[keys[i]];
      }
    });
  }
  if (crew.cancelled) return false;
  std::inclusive_scan(ends, ends + kKeys, ends);
  crew.RunRanges(length, kSliceWords, [&](int64_t at, int64_t end) {
    for (int64_t key = std::upper_bound(ends, ends + kKeys, at) - ends; at < end; ++key) {
      const int64_t stop = std::min(ends[key], end);
      std::fill(target + at, target + stop, code.Element(static_cast<U>(key)));
      at = stop;
    }
  });
  return lost;
}

}  // namespace arrayd::kernels::cpu
