#pragma once

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <utility>

#include "kernels/cpu/scratch.h"

// Sorting unsigned integers in place, on one thread, with bounded scratch memory.
namespace arrayd::kernels::cpu {

inline constexpr int kMaxDigitBits = 11;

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

inline void CountingSort(uint8_t* bytes, int64_t count) {
  std::array<int64_t, 256> tally{};
  for (int64_t i = 0; i < count; ++i) ++tally[bytes[i]];
  for (int value = 0; value < 256; ++value) bytes = std::fill_n(bytes, tally[value], value);
}

// Words that differ only in their lowest `ordered_bits` are in order already.
template <class U>
void SortWords(U* words, int64_t count, int ordered_bits = 0) {
  // A call of vqsort costs a system call, for its seed.
  constexpr int64_t kFewWords = 48;
  constexpr int64_t kMaxRadixBytes = 1 << 20;
  constexpr int kMaxPasses = 4;

  if (std::is_sorted(words, words + count)) return;
  if constexpr (sizeof(U) == 1) {
    CountingSort(words, count);
  } else {
    if (count <= kFewWords) return std::sort(words, words + count);
    // Radix sort wins on few bits, above all where vqsort's compressing stores are slow, as on AMD.
    if (count * int64_t{sizeof(U)} <= kMaxRadixBytes) {
      U low = words[0];
      U high = words[0];
      for (int64_t i = 0; i < count; ++i) {
        low = std::min(low, words[i]);
        high = std::max(high, words[i]);
      }
      const U base = low >> ordered_bits << ordered_bits;
      const int bits = static_cast<int>(std::bit_width<U>(high - base)) - ordered_bits;
      const int digit_bits = count < (1 << kMaxDigitBits) ? 8 : kMaxDigitBits;
      if (const int passes = (bits + digit_bits - 1) / digit_bits; passes <= kMaxPasses) {
        return RadixSort(words, count, base, ordered_bits, bits, passes);
      }
    }
    thread_local const hwy::Sorter vqsort;
    vqsort(words, count, hwy::SortAscending());
  }
}

}  // namespace arrayd::kernels::cpu
