#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "kernels/cpu/routines/routines.h"
#include "kernels/cpu/routines/sort_key.h"
#include "kernels/cpu/routines/sort_words.h"
#include "kernels/cpu/runtime/allowance.h"
#include "kernels/cpu/runtime/scratch.h"
#include "kernels/cpu/runtime/tiling.h"

// A sample of a row suggests a narrow range of keys for each rank. One pass counts the keys below
// that range and keeps the few within it, among which the search goes on. Where the sample misleads
// or too many are within, the range is halved instead, which a key's bits allow only so often. So
// the time is linear for any input, and the answer depends on neither the sample nor the threads.
namespace arrayd::kernels::cpu {
namespace {

constexpr int kMaxRanks = model::action::Select::kMaxRanks;
constexpr int64_t kBriefPoints = 16 << 10;
constexpr int64_t kTaskPoints = 32 << 10;
constexpr int64_t kMinSharedRow = 4 * kTaskPoints;
constexpr int64_t kBatch = 512;  // Keys in the nearest cache.
constexpr int64_t kMinSamples = 32;
constexpr int64_t kMaxSamples = 16 << 10;
constexpr int64_t kMaxKept = 256 << 10;

template <class U>
class Selector {
 public:
  explicit Selector(const Select& select) : select_(select) {}

  void Run(const Crew& crew) const {
    if (select_.length >= kMinSharedRow) {
      for (int64_t row = 0; row < select_.rows && !crew.cancelled; ++row) RunRow(row, crew);
      return;
    }
    const int64_t step =
        DivideRoundingUp(kTaskPoints, std::max(select_.length, kBatch) * select_.count);
    crew.RunRanges(select_.rows, step, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        RunRow(row, {nullptr, crew.share, crew.cancelled});
    });
  }

 private:
  using Range = KeyRange<U>;
  static constexpr U kAll = KeyCode<U>::kAll;
  static constexpr Range kNoKeys = {kAll, 0};

  // Elements of the row's dtype, or else keys.
  struct Line {
    const U* words;
    int64_t length;
    bool holds_keys;
  };

  struct Wanted {
    int64_t rank;
    U* key;
  };
  using Wants = std::span<Wanted>;  // By rising rank.

  struct Sifted {
    KeyCounts counts;
    Range cover = kNoKeys;  // Of the keys within.
  };

  void RunRow(int64_t row, const Crew& crew) const {
    const int64_t count = select_.count;
    const Line line = {reinterpret_cast<const U*>(select_.source) + row * select_.length,
                       select_.length, false};
    std::array<U, kMaxRanks> keys{};
    absl::InlinedVector<Wanted, kMaxRanks> wants;
    for (int64_t i = 0; i < count; ++i) {
      const auto rank =
          Read<int64_t>(select_.ranks, (select_.ranks_for_each_row ? row * count : 0) + i);
      wants.push_back({std::clamp<int64_t>(rank, 0, line.length - 1), &keys[i]});
    }
    std::ranges::sort(wants, {}, &Wanted::rank);
    Find(line, wants, crew);

    if (select_.output != Select::Output::kRanked) {
      absl::InlinedVector<U, kMaxRanks> pivots;
      for (const Wanted& wanted : wants) {
        if (pivots.empty() || pivots.back() < *wanted.key) pivots.push_back(*wanted.key);
      }
      return Partition(line, pivots, row, crew);
    }
    for (int64_t i = 0; i < count; ++i)
      Write(select_.target, row * count + i, code_.Element(keys[i]));
  }

  U KeyAt(Line line, int64_t position) const {
    return line.holds_keys ? line.words[position] : code_.Key(line.words[position]);
  }

  // Calls visit(keys, first, count) for the elements from `begin` to `end` - 1, in order.
  void ForEachBatch(Line line, int64_t begin, int64_t end, auto visit) const {
    if (line.holds_keys) return visit(line.words + begin, begin, end - begin);
    alignas(kLineBytes) std::array<U, kBatch> keys;
    for (int64_t first = begin; first < end; first += kBatch) {
      const int64_t count = std::min(kBatch, end - first);
      loops_.encode(code_, reinterpret_cast<const std::byte*>(line.words + first), keys.data(),
                    count);
      visit(keys.data(), first, count);
    }
  }

  void Find(Line line, Wants wants, const Crew& crew) const {
    const bool is_few = line.length <= kFewKeys;
    const auto suggested = static_cast<int64_t>(std::bit_floor<uint64_t>(line.length)) >>
                           (std::bit_width<uint64_t>(line.length) / 3 + 2);
    const int64_t count = is_few ? line.length : std::clamp(suggested, kMinSamples, kMaxSamples);
    Scratch scratch;
    U* const samples = scratch.TakeArray<U>(count);
    crew.Run(1, [&](int64_t) {
      // One from each equal stretch, at places that no period of the row keeps step with.
      constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
      const int64_t stretch = line.length / count;
      for (int64_t i = 0; i < count; ++i) {
        const auto offset = static_cast<int64_t>(__uint128_t{i * kGoldenRatio} * stretch >> 64);
        samples[i] = KeyAt(line, i * stretch + offset);
      }
      count <= kFewKeys ? loops_.sort_few(samples, count) : SortWords(samples, count);
    });
    if (crew.cancelled) return;
    if (is_few) {
      for (const Wanted& wanted : wants) *wanted.key = samples[wanted.rank];
      return;
    }

    // The places in the sample between which a rank is likely to fall.
    const auto bracket = [&](const Wanted& wanted) {
      const double share = (wanted.rank + 0.5) / line.length;
      const double margin = (count > kBatch ? 3 : 1.5) * std::sqrt(count * share * (1 - share)) + 1;
      return std::pair<int64_t, int64_t>(std::floor(share * count - margin),
                                         share * count + margin);
    };
    while (!wants.empty()) {
      auto [first, last] = bracket(wants[0]);
      size_t group = 1;
      for (; group < wants.size() && wants[group].rank - wants[0].rank <= line.length / 64;
           ++group) {
        last = bracket(wants[group]).second;
      }
      const Range guess = {first < 0 ? U{0} : samples[first], last >= count ? kAll : samples[last]};
      Narrow(line, {0, kAll}, guess, wants.first(group), crew);
      wants = wants.subspan(group);
    }
  }

  // The wanted keys lie within `known`, and perhaps within `guess`, which is part of it.
  void Narrow(Line line, Range known, Range guess, Wants wants, const Crew& crew) const {
    if (wants.empty() || crew.cancelled) return;
    const auto take_before = [&](int64_t rank) {
      const size_t count =
          std::ranges::count_if(wants, [&](const Wanted& one) { return one.rank < rank; });
      return std::exchange(wants, wants.subspan(count)).first(count);
    };
    Wants lower;
    Wants crowded;
    Range cover = kNoKeys;
    {
      // Each line is a good part shorter than the one before.
      const int64_t room = std::min(line.length - line.length / 4, kMaxKept);
      const Allowance allowance(crew, room * int64_t{sizeof(U)});
      Scratch scratch;
      U* const kept = scratch.TakeArray<U>(room);
      const Sifted sifted = Sift(line, guess, {kept, static_cast<size_t>(room)}, crew);
      if (crew.cancelled) return;
      const auto [below, within] = sifted.counts;
      cover = sifted.cover;
      lower = take_before(below);
      const Wants inside = take_before(below + within);
      if (cover.low == cover.high) {
        for (const Wanted& wanted : inside) *wanted.key = cover.low;
      } else if (within > room) {
        crowded = inside;
      } else if (!inside.empty()) {
        for (Wanted& wanted : inside) wanted.rank -= below;
        Find({kept, within, true}, inside, crew);
      }
    }
    Narrow(line, cover, {cover.low, std::midpoint(cover.low, cover.high)}, crowded, crew);
    const Range before = {known.low, static_cast<U>(guess.low - 1)};
    const Range after = {static_cast<U>(guess.high + 1), known.high};
    Narrow(line, before, before, lower, crew);
    Narrow(line, after, after, wants, crew);
  }

  // If they fit, and are not all the same, `kept` gets the keys within the range in some order.
  Sifted Sift(Line line, Range range, std::span<U> kept, const Crew& crew) const {
    const bool is_one_key = range.low == range.high;
    std::mutex mutex;
    Sifted all = {.cover = is_one_key ? range : kNoKeys};
    crew.RunRanges(line.length, kTaskPoints, [&](int64_t begin, int64_t end) {
      Scratch scratch;
      U* const own = scratch.TakeArray<U>(end - begin);
      KeyCounts counts;
      ForEachBatch(line, begin, end, [&](const U* keys, int64_t, int64_t count) {
        Add(counts,
            loops_.sift(keys, count, range, is_one_key ? nullptr : keys, own + counts.within));
      });
      const int64_t listed = is_one_key ? 0 : counts.within;
      const Range cover = loops_.cover(own, listed, kNoKeys);

      std::unique_lock lock(mutex);
      const int64_t place = all.counts.within;
      Add(all.counts, counts);
      all.cover = {std::min(all.cover.low, cover.low), std::max(all.cover.high, cover.high)};
      lock.unlock();
      if (place + listed <= std::ssize(kept)) std::copy_n(own, listed, kept.data() + place);
    });
    return all;
  }

  static void Add(KeyCounts& total, KeyCounts more) {
    total = {total.below + more.below, total.within + more.within};
  }

  // Group 2i has what lies between the pivots i - 1 and i, which rise, and group 2i + 1 pivot i.
  static Range KeysOfGroup(std::span<const U> pivots, size_t group) {
    const size_t i = group / 2;
    if (group % 2 == 1) return {pivots[i], pivots[i]};
    return {i == 0 ? U{0} : static_cast<U>(pivots[i - 1] + 1),
            i == pivots.size() ? kAll : static_cast<U>(pivots[i] - 1)};
  }

  void Partition(Line line, std::span<const U> pivots, int64_t row, const Crew& crew) const {
    const int64_t groups = 2 * std::ssize(pivots) + 1;
    const int64_t tasks = DivideRoundingUp(line.length, kTaskPoints);
    // For each group and task, how many elements it has, and then how many come before them.
    absl::InlinedVector<int64_t, 16> places(groups * tasks + 1);
    crew.RunRanges(line.length, kTaskPoints, [&](int64_t begin, int64_t end) {
      std::array<KeyCounts, kMaxRanks> counts;
      ForEachBatch(line, begin, end, [&](const U* keys, int64_t, int64_t count) {
        for (size_t i = 0; i < pivots.size(); ++i) {
          Add(counts[i], loops_.sift(keys, count, {pivots[i], pivots[i]}, nullptr, nullptr));
        }
      });
      int64_t* const own = &places[begin / kTaskPoints];
      int64_t placed = 0;
      for (int64_t i = 0; i < std::ssize(pivots); ++i) {
        own[2 * i * tasks] = counts[i].below - placed;
        own[(2 * i + 1) * tasks] = counts[i].within;
        placed = counts[i].below + counts[i].within;
      }
      own[(groups - 1) * tasks] = end - begin - placed;
    });
    std::exclusive_scan(places.begin(), places.end(), places.begin(), row * line.length);

    static constexpr auto kCounting = [] {
      std::array<U, kBatch> numbers{};
      std::iota(numbers.begin(), numbers.end(), 0);
      return numbers;
    }();
    const bool lists_positions = select_.output == Select::Output::kPositions;
    crew.RunRanges(line.length, kTaskPoints, [&](int64_t begin, int64_t end) {
      const int64_t* const own = &places[begin / kTaskPoints];
      std::array<int64_t, 2 * kMaxRanks + 1> next{};
      for (int64_t group = 0; group < groups; ++group) next[group] = own[group * tasks];
      alignas(kLineBytes) std::array<U, kBatch + kLineBytes / sizeof(U)> kept;
      ForEachBatch(line, begin, end, [&](const U* keys, int64_t first, int64_t count) {
        for (int64_t group = 0; group < groups; ++group) {
          if (next[group] == own[group * tasks + 1]) continue;
          const U* const cargo = lists_positions ? kCounting.data() : line.words + first;
          const int64_t found =
              loops_.sift(keys, count, KeysOfGroup(pivots, group), cargo, kept.data()).within;
          if (lists_positions) {
            loops_.widen(kept.data(), first, select_.target + next[group] * sizeof(int64_t), found);
          } else {
            std::memcpy(select_.target + next[group] * sizeof(U), kept.data(), found * sizeof(U));
          }
          next[group] += found;
        }
      });
    });
  }

  const Select& select_;
  const KeyCode<U> code_{select_.dtype};
  const KeyLoops<U>& loops_ = std::get<KeyLoops<U>>(FindKeyLoops());
};

}  // namespace

template <>
Effort EffortOf(const Select& select) {
  return EffortOf(static_cast<double>(select.rows) * std::max(select.length, kBatch) * select.count,
                  kBriefPoints);
}

template <>
void RunRoutine(const Select& select, const Crew& crew) {
  return model::SizeOf(select.dtype) == 4 ? Selector<uint32_t>(select).Run(crew)
                                          : Selector<uint64_t>(select).Run(crew);
}

}  // namespace arrayd::kernels::cpu
