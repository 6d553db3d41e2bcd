#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/routines/routines.h"
#include "kernels/cpu/routines/sort_buckets.h"
#include "kernels/cpu/routines/sort_by_counting.h"
#include "kernels/cpu/routines/sort_key.h"
#include "kernels/cpu/routines/sort_words.h"
#include "kernels/cpu/runtime/allowance.h"
#include "kernels/cpu/runtime/scratch.h"
#include "kernels/cpu/runtime/tiling.h"

// A row is sorted as unsigned words within its own part of the target, so no sort needs memory in
// proportion to its size.
//
// - For real elements, a word is the element's key. Equal keys cannot be told apart, so the sort
//   need not be stable: zeros and NaNs are copied from the source afterwards, in its order.
// - For positions and complex elements, a word is a *ticket*: as much of the key as fits, above the
//   position. Tickets that tie are issued again with the rest of their keys.
//
// Short rows go through a sorting network side by side. Threads deal a long row into buckets, by
// keys sampled from it, and then sort a bucket each. One too large for a task is sorted a slice at
// a time.
namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kBriefPoints = 2 << 10;
constexpr int64_t kMaxShortRow = 512;
constexpr int64_t kNetworkBytes = 8 << 10;
constexpr int64_t kMinLongRow = 4 * kSortTaskPoints;

// Makes the tickets for keys from `low` to `high`.
class Issuer {
 public:
  Issuer(uint64_t low, uint64_t high, int position_bits)
      : low_(low),
        position_bits_(position_bits),
        dropped_bits_(std::max(position_bits - std::countl_zero(high - low), 0)) {}

  bool drops_bits() const { return dropped_bits_ > 0; }
  uint64_t Ticket(uint64_t key, uint64_t position) const {
    return (key - low_) >> dropped_bits_ << position_bits_ | position;
  }

 private:
  uint64_t low_;
  int position_bits_;
  int dropped_bits_;
};

// Puts a row's own zeros and NaNs in place of those that were decoded from keys.
template <class U>
class Restorer {
 public:
  Restorer(KeyCode<U> code, U* sorted, int64_t length) : code_(code) {
    const auto first_like = [&](U like) {
      return std::partition_point(sorted, sorted + length,
                                  [&](U bits) { return code.Key(bits) < code.Key(like); });
    };
    next_zero_ = first_like(0);
    next_nan_ = first_like(KeyCode<U>::kAll);
  }

  // Takes the source in order, a piece at a time.
  void Restore(const std::byte* source, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const U bits = Read<U>(source, i);
      if (code_.IsNan(bits)) *next_nan_++ = bits;
      if (bits == 0 || code_.IsNegativeZero(bits)) *next_zero_++ = bits;
    }
  }

 private:
  KeyCode<U> code_;
  U* next_zero_;
  U* next_nan_;
};

// SortWords, but with no branch on the words if they are few.
template <class Word>
void SortSome(Word* words, int64_t count, int ordered_bits = 0) {
  constexpr int64_t kLeastCounted = 8;
  const auto sort_few = std::get<KeyLoops<Word>>(FindKeyLoops()).sort_few;
  if (sort_few != nullptr && count >= kLeastCounted && count <= kFewKeys)
    return sort_few(words, count);
  SortWords(words, count, ordered_bits);
}

template <class U>
class Sorter {
 public:
  explicit Sorter(const Sort& sort)
      : sort_(sort),
        length_(sort.length),
        code_(sort.dtype, sort.descending),
        loops_(std::get<KeyLoops<U>>(FindKeyLoops())),
        complex_(model::KindOf(sort.dtype) == model::Kind::kComplex),
        by_tickets_(sort.positions || complex_),
        target_size_(sort.positions ? 8 : model::SizeOf(sort.dtype)),
        position_bits_(static_cast<int>(std::bit_width<uint64_t>(length_ - 1))) {}

  void Run(const Crew& crew) const {
    if (length_ >= kMinLongRow) {
      for (int64_t row = 0; row < sort_.rows && !crew.cancelled; ++row) SortLong(RowAt(row), crew);
    } else if (length_ <= kMaxShortRow && !complex_ && std::in_range<U>(length_ - 1) &&
               !IsTooFewForNetwork()) {
      const int64_t width = std::max<int64_t>(kNetworkBytes / kLineBytes / length_, 1) * kLineKeys;
      const int64_t step = DivideRoundingUp(kSortTaskPoints, width * length_) * width;
      crew.RunRanges(sort_.rows, step, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; row += width) {
          SortShort(row, std::min(width, end - row));
        }
      });
    } else {
      const int64_t step = DivideRoundingUp(kSortTaskPoints, length_);
      crew.RunRanges(sort_.rows, step, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) SortWhole(RowAt(row));
      });
    }
  }

 private:
  static constexpr int64_t kLineKeys = kLineBytes / sizeof(U);
  enum class Part : uint8_t { kMajor, kMinor };

  struct Row {
    const std::byte* source;
    std::byte* target;
  };

  // A network takes as long for one row as for a row in each lane.
  bool IsTooFewForNetwork() const {
    return sort_.rows <= 2 && length_ <= kFewKeys && sizeof(U) >= sizeof(uint32_t);
  }

  Row RowAt(int64_t row) const {
    return {sort_.source + row * length_ * model::SizeOf(sort_.dtype),
            sort_.target + row * length_ * target_size_};
  }

  // Where the words lie that become the row's results from `first` on.
  template <class Word>
  Word* WordsAt(Row row, int64_t first) const {
    return reinterpret_cast<Word*>(row.target + first * target_size_);
  }

  int64_t PositionOf(uint64_t ticket) const {
    return static_cast<int64_t>(ticket & ((uint64_t{1} << position_bits_) - 1));
  }

  ARRAYD_HD U KeyAt(Row row, int64_t position, Part part) const {
    if (!complex_) return code_.Key(Read<U>(row.source, position));
    const U re = Read<U>(row.source, 2 * position);
    const U im = Read<U>(row.source, 2 * position + 1);
    return part == Part::kMajor ? code_.MajorKey(re, im) : code_.MinorKey(re, im);
  }

  // As KeyLoops::encode.
  bool Encode(Row row, int64_t first, int64_t count, U* keys) const {
    if (!complex_) return loops_.encode(code_, row.source + first * sizeof(U), keys, count);
    for (int64_t i = 0; i < count; ++i) keys[i] = KeyAt(row, first + i, Part::kMajor);
    return false;
  }

  void Restore(Row row) const {
    Restorer<U>(code_, WordsAt<U>(row, 0), length_).Restore(row.source, 0, length_);
  }

  void SortShort(int64_t first_row, int64_t rows) const {
    constexpr int64_t kSize = sizeof(U);
    const Row all = RowAt(first_row);
    const int64_t count = rows * length_;
    const int64_t width = DivideRoundingUp(rows, kLineKeys) * kLineKeys;
    const auto as_rows = [&](U* words) {
      return Plane{reinterpret_cast<std::byte*>(words), length_ * kSize, kSize};
    };
    const auto as_columns = [&](U* words) {
      return Plane{reinterpret_cast<std::byte*>(words), kSize, width * kSize};
    };
    const MoveLoops& move = FindMoveLoops(kSize);
    Scratch scratch;
    U* const dense = WordsAt<U>(all, 0);
    U* const keys = scratch.TakeArray<U>(width * length_);
    U* const positions = sort_.positions ? scratch.TakeArray<U>(width * length_) : nullptr;

    const bool lost = Encode(all, 0, count, dense);
    move.copy(as_columns(keys), as_rows(dense), rows, length_);
    loops_.sort_columns(keys, positions, length_, width);
    if (sort_.positions) {
      move.copy(as_rows(keys), as_columns(positions), rows, length_);
      return loops_.widen(keys, 0, all.target, count);
    }
    move.copy(as_rows(dense), as_columns(keys), rows, length_);
    loops_.decode(code_, dense, count);
    for (int64_t i = 0; lost && i < rows; ++i) Restore(RowAt(first_row + i));
  }

  void SortWhole(Row row) const {
    if (by_tickets_) {
      auto* const tickets = WordsAt<uint64_t>(row, 0);
      std::iota(tickets, tickets + length_, 0);
      Reissue(row, tickets, length_, Part::kMajor);
      return Redeem(row, tickets, 0, length_);
    }
    U* const keys = WordsAt<U>(row, 0);
    const bool lost = Encode(row, 0, length_, keys);
    SortKeys(keys, length_);
    if (lost) Restore(row);
  }

  void SortKeys(U* keys, int64_t count) const {
    SortSome(keys, count);
    loops_.decode(code_, keys, count);
  }

  static constexpr KeyRange<U> kNoKeys = {KeyCode<U>::kAll, 0};

  KeyRange<U> CoverKeys(Row row, const uint64_t* tickets, int64_t count, Part part,
                        KeyRange<U> range) const {
    for (int64_t i = 0; i < count; ++i) {
      const U key = KeyAt(row, PositionOf(tickets[i]), part);
      range.low = std::min(range.low, key);
      range.high = std::max(range.high, key);
    }
    return range;
  }

  void Issue(Row row, uint64_t* __restrict tickets, int64_t count, Part part, Issuer issuer) const {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t position = PositionOf(tickets[i]);
      tickets[i] = issuer.Ticket(KeyAt(row, position, part), position);
    }
  }

  bool Tie(uint64_t ticket, uint64_t other) const {
    return (ticket ^ other) >> position_bits_ == 0;
  }

  // The part of the keys that orders the tickets that tie, unless they are equal.
  std::optional<Part> TieBreaker(Issuer issuer, Part part) const {
    if (issuer.drops_bits()) return part;
    if (complex_ && part == Part::kMajor) return Part::kMinor;
    return std::nullopt;
  }

  // Sorts tickets, whose positions ascend, by that part of their keys and any after it.
  void Reissue(Row row, uint64_t* tickets, int64_t count, Part part) const {
    const KeyRange<U> range = CoverKeys(row, tickets, count, part, kNoKeys);
    const Issuer issuer(range.low, range.high, position_bits_);
    Issue(row, tickets, count, part, issuer);
    SortTickets(row, tickets, count, issuer, part);
  }

  // The recursion is shallow: the keys of a tie span less, by all the bits that a ticket holds.
  void SortTickets(Row row, uint64_t* tickets, int64_t count, Issuer issuer, Part part) const {
    SortSome(tickets, count, position_bits_);
    const std::optional<Part> breaker = TieBreaker(issuer, part);
    if (!breaker) return;
    for (int64_t begin = 0, end = 1; begin < count; begin = end++) {
      while (end < count && Tie(tickets[end], tickets[begin])) ++end;
      if (end - begin > 1) Reissue(row, tickets + begin, end - begin, *breaker);
    }
  }

  Sliced ReissueInSlices(Row row, uint64_t* tickets, int64_t count, Part part) const {
    KeyRange<U> range = kNoKeys;
    for (int64_t at = 0; at < count; at += kSliceWords) {
      range = CoverKeys(row, tickets + at, std::min(kSliceWords, count - at), part, range);
      co_await Pause();
    }
    const Issuer issuer(range.low, range.high, position_bits_);
    for (int64_t at = 0; at < count; at += kSliceWords) {
      Issue(row, tickets + at, std::min(kSliceWords, count - at), part, issuer);
      co_await Pause();
    }
    Sliced sort = SortTicketsInSlices(row, tickets, count, issuer, part);
    while (sort.RunSlice()) co_await Pause();
  }

  Sliced SortTicketsInSlices(Row row, uint64_t* tickets, int64_t count, Issuer issuer,
                             Part part) const {
    Sliced sort = SortWordsInSlices(tickets, count);
    while (sort.RunSlice()) co_await Pause();
    const std::optional<Part> breaker = TieBreaker(issuer, part);
    if (!breaker) co_return;
    for (int64_t begin = 0, end = 1; end <= count; ++end) {
      if (end % kSliceWords == 0) co_await Pause();
      if (end < count && Tie(tickets[end], tickets[begin])) continue;
      if (end - begin > kSliceWords) {
        Sliced tie = ReissueInSlices(row, tickets + begin, end - begin, *breaker);
        while (tie.RunSlice()) co_await Pause();
      } else if (end - begin > 1) {
        Reissue(row, tickets + begin, end - begin, *breaker);
      }
      begin = end;
    }
  }

  void SortBucket(Row row, int64_t first, int64_t count, Issuer issuer) const {
    if (!by_tickets_) return SortKeys(WordsAt<U>(row, first), count);
    auto* const tickets = WordsAt<uint64_t>(row, first);
    SortTickets(row, tickets, count, issuer, Part::kMajor);
    Redeem(row, tickets, 0, count);
  }

  Sliced SortBucketInSlices(Row row, int64_t first, int64_t count, Issuer issuer) const {
    auto* const keys = WordsAt<U>(row, first);
    auto* const tickets = WordsAt<uint64_t>(row, first);
    Sliced sort = by_tickets_ ? SortTicketsInSlices(row, tickets, count, issuer, Part::kMajor)
                              : SortWordsInSlices(keys, count);
    while (sort.RunSlice()) co_await Pause();
    for (int64_t end = count; end > 0; end -= kSliceWords) {
      const int64_t begin = std::max<int64_t>(end - kSliceWords, 0);
      if (by_tickets_) {
        Redeem(row, tickets, begin, end);
      } else {
        loops_.decode(code_, keys + begin, end - begin);
      }
      co_await Pause();
    }
  }

  // Turns tickets into results. Going backwards leaves room for those that are wider.
  void Redeem(Row row, uint64_t* tickets, int64_t begin, int64_t end) const {
    constexpr int64_t kComplexSize = 2 * sizeof(U);
    auto* const results = reinterpret_cast<std::byte*>(tickets);
    for (int64_t i = end - 1; i >= begin; --i) {
      const int64_t position = PositionOf(tickets[i]);
      if (sort_.positions) {
        tickets[i] = position;
      } else {
        std::memcpy(results + i * kComplexSize, row.source + position * kComplexSize, kComplexSize);
      }
    }
  }

  Buckets<U> ChooseBuckets(Row row, int64_t count) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    std::vector<U> samples(count * kSamplesPerBucket);
    for (uint64_t i = 0; i < samples.size(); ++i) {
      samples[i] = KeyAt(row, static_cast<int64_t>(i * kGoldenRatio % length_), Part::kMajor);
    }
    SortWords(samples.data(), std::ssize(samples));
    return Buckets<U>(samples);
  }

  // Calls visit(bucket, key, position) for each position from `begin` to `end` - 1 in turn, and
  // returns what Encode does.
  template <class Visitor>
  bool Classify(Row row, int64_t begin, int64_t end, const Buckets<U>& buckets,
                Visitor visit) const {
    std::array<U, kKeysAtOnce> keys{};
    std::array<uint16_t, kKeysAtOnce> found;
    bool lost = false;
    for (int64_t first = begin; first < end; first += kKeysAtOnce) {
      const int64_t count = std::min(kKeysAtOnce, end - first);
      lost |= Encode(row, first, count, keys.data());
      if (first + 2 * kKeysAtOnce <= end) {
        const int64_t bytes = kKeysAtOnce * model::SizeOf(sort_.dtype);
        const std::byte* const next = row.source + first * model::SizeOf(sort_.dtype) + bytes;
        for (int64_t at = 0; at < bytes; at += kLineBytes) __builtin_prefetch(next + at);
      }
      buckets.Find(keys, found);
      for (int64_t i = 0; i < count; ++i) visit(found[i], keys[i], first + i);
    }
    return lost;
  }

  void SortLong(Row row, const Crew& crew) const {
    if constexpr (sizeof(U) <= 2) {
      if (!by_tickets_) {
        const bool lost =
            SortByCounting(code_, loops_, row.source, WordsAt<U>(row, 0), length_, crew);
        if (lost) RestoreLong(row, crew);
        return;
      }
    }
    const Dealing dealing(length_);
    const int64_t buckets = dealing.buckets;
    const int64_t chunks = dealing.chunks;
    const Buckets<U> ranges = ChooseBuckets(row, buckets);
    std::vector<Issuer> issuers;
    issuers.reserve(buckets);
    for (int64_t i = 0; i < buckets; ++i) {
      issuers.emplace_back(ranges.Bound(i), ranges.Bound(i + 1), position_bits_);
    }

    const Allowance allowance(crew, chunks * buckets * int64_t{sizeof(int64_t)});
    // For each chunk and bucket, how many words it has, and then how many earlier chunks have.
    Scratch scratch;
    auto* const slots = scratch.TakeArray<int64_t>(chunks * buckets);
    std::fill_n(slots, chunks * buckets, 0);
    std::atomic<bool> lost = false;
    dealing.Run(crew, [&](int64_t chunk, int64_t begin, int64_t end) {
      std::array<int64_t, kMaxBuckets> tally{};
      if (Classify(row, begin, end, ranges, [&](int64_t bucket, U, int64_t) { ++tally[bucket]; })) {
        lost = true;
      }
      for (int64_t i = 0; i < buckets; ++i) slots[chunk * buckets + i] += tally[i];
    });
    if (crew.cancelled) return;
    std::vector<int64_t> starts(buckets + 1);
    for (int64_t bucket = 0; bucket < buckets; ++bucket) {
      int64_t filled = 0;
      for (int64_t chunk = 0; chunk < chunks; ++chunk) {
        filled += std::exchange(slots[chunk * buckets + bucket], filled);
      }
      starts[bucket + 1] = starts[bucket] + filled;
    }

    dealing.Run(crew, [&](int64_t chunk, int64_t begin, int64_t end) {
      const auto deal = [&](auto word_for) {
        using Word = decltype(word_for(0, 0, 0));
        std::array<Word*, kMaxBuckets> next;
        for (int64_t i = 0; i < buckets; ++i) {
          next[i] = WordsAt<Word>(row, starts[i]) + slots[chunk * buckets + i];
        }
        Classify(row, begin, end, ranges, [&](int64_t bucket, U key, int64_t position) {
          Word* const slot = next[bucket]++;
          // The processor cannot follow so many streams by itself.
          __builtin_prefetch(reinterpret_cast<std::byte*>(slot) + kLineBytes, 1);
          *slot = word_for(bucket, key, position);
        });
        for (int64_t i = 0; i < buckets; ++i) {
          slots[chunk * buckets + i] = next[i] - WordsAt<Word>(row, starts[i]);
        }
      };
      if (by_tickets_) {
        deal([&](int64_t bucket, U key, int64_t at) { return issuers[bucket].Ticket(key, at); });
      } else {
        deal([](int64_t, U key, int64_t) { return key; });
      }
    });

    const auto size_of = [&](int64_t bucket) { return starts[bucket + 1] - starts[bucket]; };
    crew.Run(buckets, [&](int64_t i) {
      if (size_of(i) <= kSliceWords) SortBucket(row, starts[i], size_of(i), issuers[i]);
    });
    std::vector<Sliced> large;
    for (int64_t i = 0; i < buckets; ++i) {
      if (size_of(i) <= kSliceWords) continue;
      large.push_back(SortBucketInSlices(row, starts[i], size_of(i), issuers[i]));
    }
    while (!large.empty() && !crew.cancelled) {
      crew.Run(std::ssize(large), [&](int64_t i) { large[i].RunSlice(); });
      std::erase_if(large, [](const Sliced& bucket) { return bucket.done(); });
    }

    if (!by_tickets_ && lost) RestoreLong(row, crew);
  }

  void RestoreLong(Row row, const Crew& crew) const {
    if (crew.cancelled) return;
    Restorer<U> restorer(code_, WordsAt<U>(row, 0), length_);
    for (int64_t begin = 0; begin < length_ && !crew.cancelled; begin += kSliceWords) {
      const int64_t end = std::min(begin + kSliceWords, length_);
      crew.Run(1, [&](int64_t) { restorer.Restore(row.source, begin, end); });
    }
  }

  const Sort& sort_;
  const int64_t length_;
  const KeyCode<U> code_;
  const KeyLoops<U>& loops_;
  const bool complex_;
  const bool by_tickets_;
  const int64_t target_size_;
  const int position_bits_;
};

}  // namespace

template <>
Effort EffortOf(const Sort& sort) {
  return EffortOf(sort.rows * sort.length, kBriefPoints);
}

template <>
void RunRoutine(const Sort& sort, const Crew& crew) {
  VisitKeyType(sort.dtype, [&]<class U>() { Sorter<U>(sort).Run(crew); });
}

}  // namespace arrayd::kernels::cpu
