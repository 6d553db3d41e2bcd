#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/routines/routines.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kMaskBytesPerTask = 128 << 10;
constexpr int64_t kMaskTasksPerWave = 256;
constexpr int64_t kElementsPerBriefPick = 32 << 10;

// Bit i says whether byte i is nonzero, for the first `length` bytes or the first 64.
uint64_t NonzeroBits(const std::byte* mask, int64_t length) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t bits = 0;
  if (length < 64) {
    for (int i = 0; i < length; ++i) bits |= uint64_t{Read<bool>(mask, i)} << i;
    return bits;
  }
#ifdef __SSE2__
  for (int64_t i = 0; i < 64; i += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(mask + i));
    const uint64_t zeros = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128()));
    bits |= (zeros ^ 0xffff) << i;
  }
#else
  constexpr uint64_t kLow = 0x7f7f7f7f7f7f7f7f;
  for (int i = 0; i < 8; ++i) {
    const auto word = Read<uint64_t>(mask, i);
    const uint64_t top_bits = (((word & kLow) + kLow) | word) & ~kLow;
    // The product lines the eight bits up in its highest byte.
    bits |= top_bits * 0x0002040810204081 >> 56 << 8 * i;
  }
#endif
  return bits;
}

int64_t CountNonzero(const std::byte* mask, int64_t begin, int64_t end) {
  int64_t count = 0;
  // Runs short enough to count in a byte, which fills vectors best.
  constexpr int64_t kRun = 240;
  for (; begin + kRun <= end; begin += kRun) {
    uint8_t run = 0;
    for (int64_t i = 0; i < kRun; ++i) run += Read<bool>(mask, begin + i);
    count += run;
  }
  for (; begin < end; ++begin) count += Read<bool>(mask, begin);
  return count;
}

// For each byte, the places of its set bits, and how many they are.
struct SetBits {
  std::array<std::array<int64_t, 8>, 256> places;
  std::array<uint8_t, 256> counts;
};

constexpr SetBits kSetBits = [] {
  SetBits table{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int bit = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table.places[byte][table.counts[byte]++] = bit;
    }
  }
  return table;
}();

// A task's part: the mask's bytes `begin` to `end` - 1 make the entries `found` to `limit` - 1.
struct Part {
  int64_t begin;
  int64_t end;
  int64_t found;
  int64_t limit;
};

// `one(entry, position)` writes an entry. Where the mask is dense, `many(entry, position, bits)`
// writes those of 64 bytes and gives the next; it may spoil all 64 entries from `entry` on.
void ListPart(const std::byte* mask, Part part, auto one, auto many) {
  auto [at, end, found, limit] = part;
  if ((limit - found) * 4 > end - at) {
    for (; at + 64 <= end && found + 64 <= limit; at += 64) {
      found = many(found, at, NonzeroBits(mask + at, 64));
    }
  }
  // Positions are found ahead of their use, so that the cache misses of many entries overlap.
  constexpr int kAhead = 256;
  std::array<int64_t, kAhead + 64> positions{};
  while (at < end && found < limit) {
    int count = 0;
    for (; at < end && count < kAhead; at += 64) {
      for (uint64_t bits = NonzeroBits(mask + at, end - at); bits != 0; bits &= bits - 1) {
        positions[count++] = at + std::countr_zero(bits);
      }
    }
    for (int i = 0; i < count && found < limit; ++i) one(found++, positions[i]);
  }
}

void ListPositions(const Nonzero& nonzero, Part part) {
  std::byte* const entries = nonzero.entries;
  const auto one = [=](int64_t entry, int64_t position) { Write(entries, entry, position); };
  const auto many = [=](int64_t entry, int64_t at, uint64_t bits) {
    // Eight at a time, of which the next eight overwrite any too many.
    for (int64_t first = at; first < at + 64; first += 8, bits >>= 8) {
      const std::array<int64_t, 8> places = kSetBits.places[bits & 0xff];
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) one(entry + i, first + places[i]);
      entry += kSetBits.counts[bits & 0xff];
    }
    return entry;
  };
  ListPart(nonzero.mask, part, one, many);
}

template <int kSize>
void ListElements(const Compress& compress, Part part) {
  std::byte* const entries = compress.entries;
  const std::byte* const source = compress.source;
  const int64_t stride = compress.stride;
  const auto one = [=](int64_t entry, int64_t position) {
    std::memcpy(entries + entry * kSize, source + position * stride, kSize);
  };
  const auto many = [=](int64_t entry, int64_t at, uint64_t bits) {
    if (bits == 0) return entry;
    if (~bits == 0 && stride == kSize) {
      std::memcpy(entries + entry * kSize, source + at * kSize, size_t{64} * kSize);
      return entry + 64;
    }
    // The next element overwrites one that is not wanted, which leaves no branch to mispredict.
#pragma GCC unroll 8
    for (int i = 0; i < 64; ++i, bits >>= 1) {
      one(entry, at + i);
      entry += static_cast<int64_t>(bits & 1);
    }
    return entry;
  };
  ListPart(compress.mask, part, one, many);
}

void FillList(const MaskedList& list, int64_t entry_bytes, const Crew& crew,
              absl::FunctionRef<void(Part)> list_part) {
  constexpr int64_t kWaveBytes = kMaskTasksPerWave * kMaskBytesPerTask;
  int64_t found = 0;
  for (int64_t first = 0; first < list.length && found < list.count; first += kWaveBytes) {
    if (crew.cancelled) return;
    const int64_t length = std::min(kWaveBytes, list.length - first);
    // Each task's count, and then the count of all before it.
    std::array<int64_t, kMaskTasksPerWave + 1> counts{};
    crew.RunRanges(length, kMaskBytesPerTask, [&](int64_t begin, int64_t end) {
      counts[begin / kMaskBytesPerTask] = CountNonzero(list.mask, first + begin, first + end);
    });
    for (int64_t& count : counts) found += std::exchange(count, found);
    crew.RunRanges(length, kMaskBytesPerTask, [&](int64_t begin, int64_t end) {
      const int64_t task = begin / kMaskBytesPerTask;
      list_part({first + begin, first + end, counts[task], std::min(counts[task + 1], list.count)});
    });
  }
  crew.RunRanges(list.count - found, kMaskBytesPerTask, [&](int64_t begin, int64_t end) {
    std::memset(list.entries + (found + begin) * entry_bytes, 0, (end - begin) * entry_bytes);
  });
}

Effort EffortToList(const MaskedList& list) {
  return EffortOf(std::max(list.length, list.count), kMaskBytesPerTask);
}

}  // namespace

template <>
Effort EffortOf(const Nonzero& nonzero) {
  return EffortToList(nonzero);
}
// Each element may lie in a cache line of its own.
template <>
Effort EffortOf(const Compress& compress) {
  return EffortToList(compress) + EffortOf(compress.count, kElementsPerBriefPick);
}

template <>
void RunRoutine(const Nonzero& nonzero, const Crew& crew) {
  FillList(nonzero, sizeof(int64_t), crew, [&](Part part) { ListPositions(nonzero, part); });
}

template <>
void RunRoutine(const Compress& compress, const Crew& crew) {
  const auto list =
      VisitDType(compress.dtype, []<class T, model::DType>() { return &ListElements<sizeof(T)>; });
  FillList(compress, model::SizeOf(compress.dtype), crew, [&](Part part) { list(compress, part); });
}

}  // namespace arrayd::kernels::cpu
