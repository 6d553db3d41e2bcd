#pragma once

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/routines/sliced.h"
#include "kernels/cpu/runtime/scratch.h"

// Sorting unsigned integers in place, on one thread, with bounded scratch memory.
namespace arrayd::kernels::cpu {

inline constexpr int kMaxDigitBits = 11;
// The most words that are sorted or passed over in one go, which takes a few milliseconds.
inline constexpr int64_t kSliceWords = 256 << 10;

// A stable sort by `bits` bits of word - base, from `first_bit` up, in `passes` passes.
template <class U>
void RadixSort(U* words, int64_t count, U base, int first_bit, int bits, int passes) {
  const int digit_bits = (bits + passes - 1) / passes;
  const uint32_t digits = 1U << digit_bits;
  std::array<uint32_t, 1 << kMaxDigitBits> next;
  Scratch scratch;
  U* from = words;
  U* to = scratch.TakeArray<U>(count);
  for (int shift = first_bit; shift < first_bit + bits; shift += digit_bits) {
    const auto digit = [&](U word) { return static_cast<U>(word - base) >> shift & (digits - 1); };
    std::fill_n(next.begin(), digits, 0);
    for (int64_t i = 0; i < count; ++i) ++next[digit(from[i])];
    std::exclusive_scan(next.begin(), next.begin() + digits, next.begin(), 0U);
    for (int64_t i = 0; i < count; ++i) {
      const U word = from[i];
      to[next[digit(word)]++] = word;
    }
    std::swap(from, to);
  }
  if (from != words) std::copy_n(from, count, words);
}

// For words from `low` to `high`, which are few values.
template <class U>
void CountingSort(U* words, int64_t count, U low, U high) {
  constexpr int64_t kFewCopies = 16;
  const int64_t values = static_cast<int64_t>(high - low) + 1;
  Scratch scratch;
  auto* const tally = scratch.TakeArray<int64_t>(values);
  std::fill_n(tally, values, 0);
  for (int64_t i = 0; i < count; ++i) ++tally[words[i] - low];
  for (int64_t value = 0, at = 0; value < values; at += tally[value++]) {
    const auto word = static_cast<U>(low + value);
    // A fixed number needs no branch, and the next value overwrites any too many.
    if (tally[value] <= kFewCopies && at + kFewCopies <= count) {
      for (int i = 0; i < kFewCopies; ++i) words[at + i] = word;
    } else {
      std::fill_n(words + at, tally[value], word);
    }
  }
}

// Makes the range from `low` to `high` cover the words.
template <class U>
void Cover(U& low, U& high, const U* words, int64_t count) {
  U least = low;
  U greatest = high;
  for (int64_t i = 0; i < count; ++i) {
    least = std::min(least, words[i]);
    greatest = std::max(greatest, words[i]);
  }
  low = least;
  high = greatest;
}

// Of the words before `begin`, the first `lower` are those up to `pivot`. Extends that to `end`,
// and returns the new number.
template <class U>
int64_t Partition(U* words, int64_t lower, int64_t begin, int64_t end, U pivot) {
  for (int64_t i = begin; i < end; ++i) {
    const U word = words[i];
    words[i] = words[lower];
    words[lower] = word;
    lower += word <= pivot;
  }
  return lower;
}

// Radix sort wins on few bits. Only with AVX-512, and quick compressing stores, is vqsort a match
// for more than one pass.
inline int MaxRadixPasses(int word_size) {
#ifdef __x86_64__
  static const bool quick = SimdTargetName() == "AVX-512" && !__builtin_cpu_is("amdfam19h");
  if (quick && word_size > 2) return 1;
#endif
  return 4;
}

// Words that differ only in their lowest `ordered_bits` are in order already.
template <class U>
void SortWords(U* words, int64_t count, int ordered_bits = 0) {
  // A call of vqsort costs a system call, for its seed.
  constexpr int64_t kFewWords = 48;
  constexpr int64_t kMaxRadixBytes = 1 << 20;
  constexpr int64_t kMaxTallies = 32 << 10;

  if (std::is_sorted(words, words + count)) return;
  if constexpr (sizeof(U) == 1) {
    CountingSort<U>(words, count, 0, 255);
  } else {
    if (count <= kFewWords) return std::sort(words, words + count);
    U low = words[0];
    U high = words[0];
    // The first few words often rule radix sort out.
    Cover(low, high, words, kFewWords);
    const int most_bits = ordered_bits + MaxRadixPasses(sizeof(U)) * kMaxDigitBits;
    if (count * int64_t{sizeof(U)} <= kMaxRadixBytes &&
        static_cast<int>(std::bit_width<U>(high - low)) <= most_bits) {
      Cover(low, high, words, count);
      if (std::cmp_less(high - low, std::min(count, kMaxTallies))) {
        return CountingSort(words, count, low, high);
      }
      const U base = low >> ordered_bits << ordered_bits;
      const int bits = static_cast<int>(std::bit_width<U>(high - base)) - ordered_bits;
      const int digit_bits = count < (1 << kMaxDigitBits) ? 8 : kMaxDigitBits;
      const int passes = (bits + digit_bits - 1) / digit_bits;
      if (passes <= MaxRadixPasses(sizeof(U))) {
        return RadixSort(words, count, base, ordered_bits, bits, passes);
      }
    }
    thread_local const hwy::Sorter vqsort;
    vqsort(words, count, hwy::SortAscending());
  }
}

// Halves the range of values until each part is one slice, which no input makes slow: a word is in
// at most as many passes as it has bits.
template <class U>
Sliced SortWordsInSlices(U* all, int64_t all_count) {
  std::vector<std::span<U>> parts(1, std::span<U>(all, all_count));
  while (!parts.empty()) {
    U* const words = parts.back().data();
    const int64_t count = std::ssize(parts.back());
    parts.pop_back();
    if (count <= kSliceWords) {
      SortWords(words, count);
      co_await Pause();
      continue;
    }
    bool sorted = true;
    U low = words[0];
    U high = words[0];
    for (int64_t begin = 1; begin < count; begin += kSliceWords) {
      const int64_t end = std::min(begin + kSliceWords, count);
      sorted = sorted && std::is_sorted(words + begin - 1, words + end);
      if (sorted) {
        high = words[end - 1];
      } else {
        Cover(low, high, words + begin, end - begin);
      }
      co_await Pause();
    }
    if (sorted) continue;
    int64_t lower = 0;
    for (int64_t begin = 0; begin < count; begin += kSliceWords) {
      const int64_t end = std::min(begin + kSliceWords, count);
      lower = Partition(words, lower, begin, end, std::midpoint(low, high));
      co_await Pause();
    }
    parts.emplace_back(words + lower, count - lower);
    parts.emplace_back(words, lower);
  }
}

}  // namespace arrayd::kernels::cpu
