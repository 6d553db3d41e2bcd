#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>
#include <functional>
#include <optional>
#include <utility>

#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/routines/even_bins.h"
#include "kernels/cpu/routines/routines.h"
#include "kernels/cpu/routines/sort_key.h"
#include "kernels/cpu/runtime/allowance.h"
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

// Moves places[i] past the leading entries, out of the `length` from there on, for which
// precedes(entry, i) holds. All `count` searches take each step together and without branching, so
// their cache misses overlap. Whatever `precedes` answers, they stay within those entries.
template <class Predicate>
void Bisect(int64_t length, int64_t count, int64_t* __restrict places, Predicate precedes) {
  for (int64_t candidates = length + 1; candidates > 1; candidates -= candidates / 2) {
    const int64_t half = candidates / 2;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      places[i] += half & -static_cast<int64_t>(precedes(places[i] + half - 1, i));
    }
  }
}

// A sorted array that is searched in full. `key_at(array, index)` gives an unsigned integer that
// follows the sorting order.
template <class KeyAt>
struct Plain {
  auto Entry(int64_t index) const { return key_at(sorted, index); }
  static int64_t FirstCandidate(auto /*key*/) { return 0; }

  KeyAt key_at;
  const std::byte* sorted;
  int64_t candidates;
};

// A short sorted array that is searched often: its keys, and for each cell of an even grid over
// those, where the cell's own begin.
template <class U>
struct Indexed {
  static bool Pays(const Search& search) {
    return search.length <= std::min(search.count / 4, kCachedBins) &&
           model::KindOf(search.dtype) != model::Kind::kComplex;
  }

  Indexed(const Search& search, Scratch& scratch) : keys(scratch.TakeArray<U>(search.length)) {
    std::get<KeyLoops<U>>(FindKeyLoops())
        .encode(KeyCode<U>(search.dtype), search.sorted, keys, search.length);
    // An end at zero or infinity would stretch the grid over every exponent.
    const int64_t inset = search.length > 2 ? 1 : 0;
    low = keys[inset];
    high = std::max(low, keys[search.length - 1 - inset]);
    const int64_t most_cells = std::min({16 * search.length, search.count / 2, kCachedBins});
    while (std::cmp_greater_equal(CellOf(high), most_cells)) ++shift;
    const auto cells = static_cast<int64_t>(CellOf(high)) + 1;
    starts = scratch.TakeArray<int32_t>(cells);
    std::fill_n(starts, cells, 0);
    for (int64_t i = 0; i < search.length; ++i)
      candidates = std::max<int64_t>(candidates, ++starts[CellOf(keys[i])]);
    for (int64_t cell = 0, before = 0; cell < cells; ++cell) {
      before += std::exchange(starts[cell], std::min(before, search.length - candidates));
    }
  }

  uint64_t CellOf(U key) const {
    return static_cast<uint64_t>(std::min(std::max(key, low), high) - low) >> shift;
  }
  U Entry(int64_t index) const { return keys[index]; }
  int64_t FirstCandidate(U key) const { return starts[CellOf(key)]; }

  U* keys;
  U low = 0;
  U high = 0;
  int shift = 0;
  int32_t* starts = nullptr;
  int64_t candidates = 0;
};

// For at most kSearchBatch keys.
void SearchBatch(const auto sorted, const auto* keys, int64_t count, bool right,
                 int64_t* __restrict places) {
  for (int64_t i = 0; i < count; ++i) places[i] = sorted.FirstCandidate(keys[i]);
  if (right) {
    Bisect(sorted.candidates, count, places,
           [&](int64_t entry, int64_t i) { return sorted.Entry(entry) <= keys[i]; });
  } else {
    Bisect(sorted.candidates, count, places,
           [&](int64_t entry, int64_t i) { return sorted.Entry(entry) < keys[i]; });
  }
}

// Gives each of `count` elements, at most kSearchBatch, a number.
using Finder = absl::FunctionRef<void(const std::byte* elements, int64_t* found, int64_t count)>;

// Calls `use` with what finds the places of some of the search's keys. With `finds_bins`, the
// sorted array has one more element, and it finds the bin between two, or else -1.
template <class U>
void WithFinder(const Search& search, bool finds_bins, absl::FunctionRef<void(Finder)> use) {
  const KeyCode<U> code(search.dtype);
  if constexpr (sizeof(U) >= 4) {
    if (model::KindOf(search.dtype) == model::Kind::kComplex) {
      const auto key_at = [code](const std::byte* array, int64_t index) {
        const U re = Read<U>(array, 2 * index);
        const U im = Read<U>(array, 2 * index + 1);
        return __uint128_t{code.MajorKey(re, im)} << 64 | code.MinorKey(re, im);
      };
      return use([&](const std::byte* elements, int64_t* found, int64_t count) {
        std::array<__uint128_t, kSearchBatch> keys;
        for (int64_t i = 0; i < count; ++i) keys[i] = key_at(elements, i);
        SearchBatch(Plain<decltype(key_at)>{key_at, search.sorted, search.length}, keys.data(),
                    count, search.right, found);
      });
    }
  }
  const auto use_over = [&](const auto& sorted) {
    use([&](const std::byte* elements, int64_t* found, int64_t count) {
      std::array<U, kSearchBatch> keys;
      std::get<KeyLoops<U>>(FindKeyLoops()).encode(code, elements, keys.data(), count);
      SearchBatch(sorted, keys.data(), count, search.right, found);
      if (!finds_bins) return;
      const U last = Read<U>(search.sorted, search.length);
      const U last_key = code.Key(last);
      const bool is_number = !code.IsNan(last);
      for (int64_t i = 0; i < count; ++i)
        found[i] = found[i] * (is_number && keys[i] <= last_key) - 1;
    });
  };
  Scratch scratch;
  if (Indexed<U>::Pays(search)) return use_over(Indexed<U>(search, scratch));
  const auto key_at = [code](const std::byte* array, int64_t index) {
    return code.Key(Read<U>(array, index));
  };
  use_over(Plain<decltype(key_at)>{key_at, search.sorted, search.length});
}

std::optional<EvenBins> AsEvenBins(const Histogram& histogram, const Crew& crew) {
  const bool is_single = histogram.dtype == model::DType::kFloat32;
  const int64_t bins = histogram.counting.bins;
  if ((!is_single && histogram.dtype != model::DType::kFloat64) ||
      bins > std::min<int64_t>(histogram.counting.count, INT32_MAX)) {
    return std::nullopt;
  }
  const auto edge = [&](int64_t i) -> double {
    return is_single ? Read<float>(histogram.edges, i) : Read<double>(histogram.edges, i);
  };
  const auto count = static_cast<double>(bins);
  const EvenBins even = {histogram.edges, edge(0), count / (edge(bins) - edge(0)), count};
  std::atomic<bool> fits = even.per_unit > 0;
  crew.RunRanges(bins + 1, kIndicesPerTask, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end && fits; ++i) {
      if (even.Nearest(edge(i)) != i || std::isnan(edge(i))) fits = false;
    }
  });
  return fits ? std::optional(even) : std::nullopt;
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
// alone, and so does the order of every sum. `add(begin, end, tally)` deals with those indices.
template <class T>
void Count(const Bincount& bincount, const Crew& crew, auto add) {
  constexpr int64_t kSize = sizeof(T);
  const int64_t pitch = TallyBytes(bincount);
  const int64_t tallies = TalliesFor(bincount);
  const Allowance allowance(crew, (tallies - 1) * pitch);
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
      add(first + begin, first + end, tally_at(begin / kIndicesPerTask));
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

template <class T>
void CountIndices(const Bincount& bincount, const Crew& crew) {
  Count<T>(bincount, crew, [&](int64_t begin, int64_t end, std::byte* tally) {
    Tally<T>(bincount, begin, end, tally);
  });
}

// The indices exist only a batch at a time.
template <class T>
void CountElements(const Histogram& histogram, const Crew& crew, Finder find) {
  Count<T>(histogram.counting, crew, [&](int64_t begin, int64_t end, std::byte* tally) {
    std::array<int64_t, kSearchBatch> found;
    Bincount batch = histogram.counting;
    batch.indices = reinterpret_cast<const std::byte*>(found.data());
    for (int64_t first = begin; first < end; first += kSearchBatch) {
      const int64_t count = std::min(kSearchBatch, end - first);
      find(histogram.elements + first * model::SizeOf(histogram.dtype), found.data(), count);
      if constexpr (scalar::kIsFloat<T>)
        batch.weights = histogram.counting.weights + first * sizeof(T);
      Tally<T>(batch, 0, count, tally);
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
Effort EffortOf(const Histogram& histogram) {
  return 4 * EffortOf(histogram.counting);
}

template <>
void RunRoutine(const Search& search, const Crew& crew) {
  const auto search_with = [&](Finder find) {
    crew.RunRanges(search.count, kKeysPerTask, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += kSearchBatch) {
        find(search.keys + first * model::SizeOf(search.dtype),
             reinterpret_cast<int64_t*>(search.target) + first,
             std::min(kSearchBatch, end - first));
      }
    });
  };
  VisitKeyType(search.dtype,
               [&]<class U>() { WithFinder<U>(search, /*finds_bins=*/false, search_with); });
}

template <>
void RunRoutine(const Bincount& bincount, const Crew& crew) {
  return bincount.weights != nullptr ? CountIndices<double>(bincount, crew)
                                     : CountIndices<int64_t>(bincount, crew);
}

template <>
void RunRoutine(const Histogram& histogram, const Crew& crew) {
  const auto count_with = [&](Finder find) {
    return histogram.counting.weights != nullptr ? CountElements<double>(histogram, crew, find)
                                                 : CountElements<int64_t>(histogram, crew, find);
  };
  if (const std::optional<EvenBins> even = AsEvenBins(histogram, crew)) {
    return count_with(std::bind_front(FindEvenBinsLoop(histogram.dtype), *even));
  }
  const Search search = {histogram.dtype,         /*right=*/true,     histogram.edges,
                         histogram.counting.bins, histogram.elements, histogram.counting.count};
  VisitKeyType(search.dtype,
               [&]<class U>() { WithFinder<U>(search, /*finds_bins=*/true, count_with); });
}

}  // namespace arrayd::kernels::cpu
