#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/routines/routines.h"
#include "kernels/cpu/routines/sort_key.h"
#include "kernels/cpu/runtime/scratch.h"
#include "kernels/cpu/runtime/tiling.h"

// Finding each element's bin, and counting what falls in each.
namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kSearchBatch = 256;
constexpr int64_t kKeysPerTask = 4 << 10;
constexpr int64_t kIndicesPerTask = 128 << 10;
constexpr int64_t kCachedBins = 64 << 10;
constexpr int64_t kIndicesAhead = 48;
constexpr int64_t kMaxTallies = 32;
constexpr int64_t kMaxTallyBytes = 8 << 20;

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

// `key_at(array, index)` gives an unsigned integer that follows the sorting order.
template <class KeyAt>
void SearchRange(const Search search, int64_t begin, int64_t end, KeyAt key_at) {
  std::array<decltype(key_at(nullptr, 0)), kSearchBatch> keys;
  std::array<int64_t, kSearchBatch> places;
  for (int64_t first = begin; first < end; first += kSearchBatch) {
    const int64_t count = std::min(kSearchBatch, end - first);
    for (int64_t i = 0; i < count; ++i) keys[i] = key_at(search.keys, first + i);
    if (search.right) {
      Bisect(search.length, count, places.data(),
             [&](int64_t entry, int64_t i) { return key_at(search.sorted, entry) <= keys[i]; });
    } else {
      Bisect(search.length, count, places.data(),
             [&](int64_t entry, int64_t i) { return key_at(search.sorted, entry) < keys[i]; });
    }
    std::memcpy(search.target + first * sizeof(int64_t), places.data(), count * sizeof(int64_t));
  }
}

template <class U>
void SearchRange(const Search& search, int64_t begin, int64_t end) {
  const KeyCode<U> code(search.dtype);
  if constexpr (sizeof(U) >= 4) {
    if (model::KindOf(search.dtype) == model::Kind::kComplex) {
      return SearchRange(search, begin, end, [code](const std::byte* array, int64_t index) {
        const U re = Read<U>(array, 2 * index);
        const U im = Read<U>(array, 2 * index + 1);
        return __uint128_t{code.MajorKey(re, im)} << 64 | code.MinorKey(re, im);
      });
    }
  }
  SearchRange(search, begin, end, [code](const std::byte* array, int64_t index) {
    return code.Key(Read<U>(array, index));
  });
}

template <class T>
void Tally(const Bincount bincount, int64_t begin, int64_t end, std::byte* tally) {
  const bool prefetches = bincount.bins > kCachedBins;
  for (int64_t i = begin; i < end; ++i) {
    if (prefetches) {
      const auto later = Read<uint64_t>(bincount.indices, std::min(i + kIndicesAhead, end - 1));
      __builtin_prefetch(tally + std::min<uint64_t>(later, bincount.bins) * sizeof(T));
    }
    const auto bin = Read<int64_t>(bincount.indices, i);
    if (static_cast<uint64_t>(bin) >= static_cast<uint64_t>(bincount.bins)) continue;
    const T weight = scalar::kIsFloat<T> ? Read<T>(bincount.weights, i) : 1;
    Write<T>(tally, bin, Read<T>(tally, bin) + weight);
  }
}

// Counts and sums both take eight bytes.
int64_t TallyBytes(const Bincount& bincount) {
  return DivideRoundingUp(bincount.bins, kLineBytes / 8) * kLineBytes;
}

int64_t TalliesFor(const Bincount& bincount) {
  const int64_t worthwhile = bincount.count / std::max(kIndicesPerTask, bincount.bins);
  return std::clamp<int64_t>(std::min(worthwhile, 1 + kMaxTallyBytes / TallyBytes(bincount)), 1,
                             kMaxTallies);
}

// Tasks go round several tallies, which are added up at the end. Their number depends on the sizes
// alone, and so does the order of every sum.
template <class T>
void Count(const Bincount& bincount, const Crew& crew) {
  constexpr int64_t kSize = sizeof(T);
  const int64_t pitch = TallyBytes(bincount);
  const int64_t tallies = TalliesFor(bincount);
  Scratch scratch;
  std::byte* const others = scratch.Take((tallies - 1) * pitch);
  const auto tally_at = [&](int64_t i) {
    return i == 0 ? bincount.target : others + (i - 1) * pitch;
  };
  const int64_t bins_per_task = kIndicesPerTask / tallies;

  crew.RunRanges(bincount.bins, bins_per_task, [&](int64_t begin, int64_t end) {
    for (int64_t i = 0; i < tallies; ++i) {
      std::memset(tally_at(i) + begin * kSize, 0, (end - begin) * kSize);
    }
  });
  const int64_t wave = tallies * kIndicesPerTask;
  for (int64_t first = 0; first < bincount.count && !crew.cancelled; first += wave) {
    const int64_t count = std::min(wave, bincount.count - first);
    crew.RunRanges(count, kIndicesPerTask, [&](int64_t begin, int64_t end) {
      Tally<T>(bincount, first + begin, first + end, tally_at(begin / kIndicesPerTask));
    });
  }
  if (tallies == 1) return;
  crew.RunRanges(bincount.bins, bins_per_task, [&](int64_t begin, int64_t end) {
    std::byte* const total = bincount.target;
    for (int64_t i = 1; i < tallies; ++i) {
      const std::byte* const tally = tally_at(i);
      for (int64_t bin = begin; bin < end; ++bin) {
        Write<T>(total, bin, Read<T>(total, bin) + Read<T>(tally, bin));
      }
    }
  });
}

}  // namespace

template <>
Effort EffortOf(const Search& search) {
  return EffortOf(search.count, kKeysPerTask / 4.0);
}

template <>
Effort EffortOf(const Bincount& bincount) {
  return EffortOf(std::max(bincount.count, bincount.bins), kIndicesPerTask / 4.0);
}

template <>
void RunRoutine(const Search& search, const Crew& crew) {
  crew.RunRanges(search.count, kKeysPerTask, [&](int64_t begin, int64_t end) {
    VisitKeyType(search.dtype, [&]<class U>() { SearchRange<U>(search, begin, end); });
  });
}

template <>
void RunRoutine(const Bincount& bincount, const Crew& crew) {
  return bincount.weights != nullptr ? Count<double>(bincount, crew)
                                     : Count<int64_t>(bincount, crew);
}

}  // namespace arrayd::kernels::cpu
