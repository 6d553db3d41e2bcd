#include "kernels/cpu/routines/mask_loops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "kernels/cpu/loops/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/routines/mask_loops.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include "kernels/cpu/loops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace arrayd::kernels::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Bit i says whether byte i of 64 is nonzero.
HWY_INLINE uint64_t NonzeroBits(const std::byte* mask) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t bits = 0;
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  constexpr uint64_t kLow = 0x7f7f7f7f7f7f7f7f;
  for (int i = 0; i < 8; ++i) {
    const auto word = Read<uint64_t>(mask, i);
    const uint64_t top_bits = (((word & kLow) + kLow) | word) & ~kLow;
    // The product lines the eight bits up in its highest byte.
    bits |= top_bits * 0x0002040810204081 >> 56 << 8 * i;
  }
#else
  const hn::ScalableTag<uint8_t> tag;
  for (int i = 0; i < 64; i += kVectorBytes) {
    uint64_t some = 0;
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(mask + i));
    hn::StoreMaskBits(tag, bytes != hn::Zero(tag), reinterpret_cast<uint8_t*>(&some));
    bits |= some << i;
  }
#endif
  return bits;
}

// The same for the first `length` bytes, or the first 64.
HWY_INLINE uint64_t NonzeroBits(const std::byte* mask, int64_t length) {
  if (length >= 64) return NonzeroBits(mask);
  uint64_t bits = 0;
  for (int i = 0; i < length; ++i) bits |= uint64_t{Read<bool>(mask, i)} << i;
  return bits;
}

int64_t Count(const std::byte* mask, int64_t length) {
  int64_t count = 0;
  int64_t at = 0;
#pragma GCC unroll 4
  for (; at + 64 <= length; at += 64) count += std::popcount(NonzeroBits(mask + at));
  return count + std::popcount(NonzeroBits(mask + at, length - at));
}

// For each byte, the places of its set bits.
constexpr auto kSetBits = [] {
  std::array<std::array<int64_t, 8>, 256> places{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int bit = 0, count = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) places[byte][count++] = bit;
    }
  }
  return places;
}();

// `one(entry, position)` writes an entry. Where more than one byte in `rarity` is set, `many(entry,
// position, bits)` writes those of 64 bytes; it may spoil all 64 entries from `entry` on.
HWY_INLINE void ListPart(const std::byte* mask, MaskPart part, int rarity, auto one, auto many) {
  auto [at, end, found, limit] = part;
  if ((limit - found) * rarity > end - at) {
    for (; at + 64 <= end && found + 64 <= limit; at += 64) {
      const uint64_t bits = NonzeroBits(mask + at);
      if (bits != 0) many(found, at, bits);
      found += std::popcount(bits);
    }
  }

  // Positions are found ahead of their use, so that the cache misses of many entries overlap.
  constexpr int kAhead = 256;
  constexpr int kWords = 64;
  std::array<int64_t, kAhead + 64> positions;
  int count = 0;
  const auto flush = [&]() HWY_ATTR {
    for (int i = 0; i < count && found < limit; ++i) one(found++, positions[i]);
    count = 0;
  };
  while (at < end && found + count < limit) {
    // Empty words are dropped without a branch, which a sparse mask would mispredict.
    std::array<uint64_t, kWords> words;
    std::array<int64_t, kWords> starts;
    int kept = 0;
    for (; at < end && kept < kWords; at += 64) {
      const uint64_t bits = NonzeroBits(mask + at, end - at);
      words[kept] = bits;
      starts[kept] = at;
      kept += bits != 0 ? 1 : 0;
    }
    for (int i = 0; i < kept; ++i) {
      // So are the positions of up to four bits.
      uint64_t bits = words[i];
      const int next = count + std::popcount(bits);
      for (; count < next; count += 4) {
        for (int j = 0; j < 4; ++j, bits &= bits - 1)
          positions[count + j] = starts[i] + std::countr_zero(bits);
      }
      count = next;
      if (count >= kAhead) flush();
    }
  }
  flush();
}

void ListPositions(const Nonzero& nonzero, MaskPart part) {
  std::byte* const entries = nonzero.entries;
  const auto one = [=](int64_t entry, int64_t position)
                       HWY_ATTR { Write(entries, entry, position); };
  const auto many = [=](int64_t entry, int64_t at, uint64_t bits) HWY_ATTR {
    // Eight at a time, of which the next eight overwrite any too many.
    for (int64_t first = at; first < at + 64; first += 8, bits >>= 8) {
      const int64_t* const places = kSetBits[bits & 0xff].data();
      ARRAYD_VECTORIZE_LANES
      for (int i = 0; i < 8; ++i) one(entry + i, first + places[i]);
      entry += std::popcount(bits & 0xff);
    }
  };
  ListPart(nonzero.mask, part, 8, one, many);
}

// Packs the picked ones among 64 dense elements, a vector at a time. False if this target cannot.
template <int kSize>
HWY_INLINE bool PackVectors([[maybe_unused]] std::byte* to, [[maybe_unused]] const std::byte* from,
                            [[maybe_unused]] uint64_t bits) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (kSize >= 4) {
    constexpr int kEach = kVectorBytes / kSize;
#pragma GCC unroll 16
    for (int i = 0; i < kSize; ++i, bits >>= kEach, from += kVectorBytes) {
      const uint32_t picked = bits & ((1U << kEach) - 1);
      const __m512i all = _mm512_loadu_si512(from);
      const uint32_t words = kSize == 16 ? _pdep_u32(picked, 0x55) * 3 : picked;
      // The form that zeroes the other lanes waits needlessly on some processors.
      _mm512_storeu_si512(to, kSize == 4 ? _mm512_mask_compress_epi32(all, words, all)
                                         : _mm512_mask_compress_epi64(all, words, all));
      to += int64_t{kSize} * std::popcount(picked);
    }
    return true;
  }
#endif
  return false;
}

template <int kSize>
void ListElementsOf(const Compress& compress, MaskPart part) {
  std::byte* const entries = compress.entries;
  const std::byte* const source = compress.source;
  const int64_t stride = compress.stride;
  const auto one = [=](int64_t entry, int64_t position) HWY_ATTR {
    std::memcpy(entries + entry * kSize, source + position * stride, kSize);
  };
  const auto many = [=](int64_t entry, int64_t at, uint64_t bits) HWY_ATTR {
    if (stride == kSize) {
      if (PackVectors<kSize>(entries + entry * kSize, source + at * kSize, bits)) return;
      if (~bits == 0) {
        std::memcpy(entries + entry * kSize, source + at * kSize, size_t{64} * kSize);
        return;
      }
    }
    // The next element overwrites one that is not wanted, which leaves no branch to mispredict.
#pragma GCC unroll 8
    for (int i = 0; i < 64; ++i, bits >>= 1) {
      one(entry, at + i);
      entry += static_cast<int64_t>(bits & 1);
    }
  };
  const bool packs = HWY_TARGET == HWY_AVX3 && kSize >= 4 && stride == kSize;
  ListPart(compress.mask, part, packs ? 12 : 4, one, many);
}

void ListElements(const Compress& compress, MaskPart part) {
  VisitDType(compress.dtype, []<class T, model::DType>() { return &ListElementsOf<sizeof(T)>; })(
      compress, part);
}

}  // namespace

const MaskLoops* MaskLoopsOfTarget() {
  static constexpr MaskLoops kLoops = {Count, ListPositions, ListElements};
  return &kLoops;
}

}  // namespace arrayd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace arrayd::kernels::cpu {

HWY_EXPORT(MaskLoopsOfTarget);

const MaskLoops& FindMaskLoops() { return *HWY_DYNAMIC_DISPATCH(MaskLoopsOfTarget)(); }

}  // namespace arrayd::kernels::cpu
#endif
