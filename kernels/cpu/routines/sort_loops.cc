#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "kernels/cpu/routines/sort_key.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/routines/sort_loops.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include "kernels/cpu/loops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace arrayd::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class U>
bool Encode(KeyCode<U> code, const std::byte* elements, U* keys, int64_t count) {
  U lost = 0;
  ARRAYD_VECTORIZE
  for (int64_t i = 0; i < count; ++i) {
    const U bits = Read<U>(elements, i);
    keys[i] = code.Key(bits);
    lost |= static_cast<U>(code.IsNan(bits)) | static_cast<U>(code.IsNegativeZero(bits));
  }
  return lost != 0;
}

template <class U>
void Decode(KeyCode<U> code, U* keys, int64_t count) {
  for (int64_t i = 0; i < count; ++i) keys[i] = code.Element(keys[i]);
}

// Puts the vectors at `first` and `second` in order, lane by lane.
template <bool kWithPositions, class U>
HWY_INLINE void Exchange(U* keys, U* positions, int64_t first, int64_t second) {
  using V = Vector<U>;
  V a;
  V b;
  std::memcpy(&a, keys + first, sizeof(V));
  std::memcpy(&b, keys + second, sizeof(V));
  const V least = a < b ? a : b;
  const V greatest = a < b ? b : a;
  std::memcpy(keys + first, &least, sizeof(V));
  std::memcpy(keys + second, &greatest, sizeof(V));
  if constexpr (kWithPositions) {
    V p;
    V q;
    std::memcpy(&p, positions + first, sizeof(V));
    std::memcpy(&q, positions + second, sizeof(V));
    const V earlier = a == b ? (p < q ? p : q) : (a < b ? p : q);
    const V later = p ^ q ^ earlier;
    std::memcpy(positions + first, &earlier, sizeof(V));
    std::memcpy(positions + second, &later, sizeof(V));
  }
}

// Batcher's merge exchange, a sorting network for any length.
template <bool kWithPositions, class U, class Width>
void RunNetwork(U* keys, U* positions, int64_t length, Width width) {
  const auto top = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length - 1)));
  for (int64_t bit = top; bit > 0; bit /= 2) {
    // Each round pairs the rows whose index has `side` at `bit` with those `distance` further on.
    int64_t side = 0;
    int64_t distance = bit;
    for (int64_t reach = top; distance > 0; side = bit, distance = reach - bit, reach /= 2) {
      for (int64_t row = side; row + distance < length; row = (((row | bit) + 1) & ~bit) | side) {
        for (int64_t at = 0; at < width; at += kLanes<U>) {
          Exchange<kWithPositions>(keys, positions, row * width + at,
                                   (row + distance) * width + at);
        }
      }
    }
  }
}

template <class U>
void SortColumns(U* keys, U* positions, int64_t length, int64_t width) {
  if (positions == nullptr) {
    // The longest columns come a line at a time, where the innermost loop would cost the most.
    constexpr std::integral_constant<int64_t, kLineBytes / sizeof(U)> kOneLine;
    if (width == kOneLine) return RunNetwork<false>(keys, positions, length, kOneLine);
    return RunNetwork<false>(keys, positions, length, width);
  }
  for (int64_t row = 0; row < length; ++row) {
    const Vector<U> same = Vector<U>{} + static_cast<U>(row);
    for (int64_t at = row * width; at < (row + 1) * width; at += kLanes<U>) {
      std::memcpy(positions + at, &same, kVectorBytes);
    }
  }
  RunNetwork<true>(keys, positions, length, width);
}

template <class U>
void Descend(const U* heap, size_t buckets, const U* keys, uint16_t* found, int64_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<U> tag;
  const hn::RebindToSigned<decltype(tag)> indices;
  constexpr size_t kWidth = hn::MaxLanes(tag);
  // Enough vectors that none waits for its own last step.
  constexpr int kAbreast = 4;
#define ARRAYD_EACH _Pragma("GCC unroll 4") for (int i = 0; i < kAbreast; ++i)
  for (int64_t first = 0; first < count; first += kAbreast * kWidth) {
    // Each key's place within the current level, and the bound there.
    hn::Vec<decltype(tag)> place[kAbreast];
    hn::Vec<decltype(tag)> bound[kAbreast];
    ARRAYD_EACH place[i] = bound[i] = hn::Zero(tag);
    for (size_t level = 1; level < buckets; level *= 2) {
      const U* const bounds = heap + level;
      if (level > 4 * kWidth) {
        ARRAYD_EACH bound[i] = hn::GatherIndex(tag, bounds, hn::BitCast(indices, place[i]));
      } else {
        for (size_t at = 0; at < level; at += kWidth) {
          const auto table = hn::LoadU(tag, bounds + at);
          ARRAYD_EACH {
            const auto lane = hn::IndicesFromVec(tag, hn::And(place[i], hn::Set(tag, kWidth - 1)));
            bound[i] = hn::IfThenElse(place[i] < hn::Set(tag, at), bound[i],
                                      hn::TableLookupLanes(table, lane));
          }
        }
      }
      ARRAYD_EACH {
        const auto below = hn::LoadU(tag, keys + first + i * kWidth) < bound[i];
        place[i] = place[i] + place[i] + hn::IfThenZeroElse(below, hn::Set(tag, 1));
      }
    }
    const hn::Rebind<uint16_t, decltype(tag)> narrow;
    ARRAYD_EACH hn::StoreU(hn::TruncateTo(narrow, place[i]), narrow, found + first + i * kWidth);
  }
#undef ARRAYD_EACH
}

template <class U>
void Widen(const U* positions, int64_t first, std::byte* int64s, int64_t count) {
  ARRAYD_VECTORIZE
  for (int64_t i = 0; i < count; ++i) Write<uint64_t>(int64s, i, first + positions[i]);
}

template <class U>
KeyCounts Sift(const U* keys, int64_t count, KeyRange<U> range, const U* cargo, U* kept) {
  const U span = range.high - range.low;
  int64_t below = 0;
  int64_t within = 0;
  int64_t i = 0;
  if (cargo == nullptr) {
    for (; i < count; ++i) {
      below += keys[i] < range.low ? 1 : 0;
      within += static_cast<U>(keys[i] - range.low) <= span ? 1 : 0;
    }
    return {below, within};
  }
#if HWY_TARGET == HWY_AVX3
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<U> tag;
  const auto low = hn::Set(tag, range.low);
  for (; i + kLanes<U> <= count; i += kLanes<U>) {
    const auto some = hn::LoadU(tag, keys + i);
    const auto inside = hn::Not(hn::Set(tag, span) < some - low);
    // Highway 1.0's Compress copies a table of 2 KiB each time.
    const __m512i all = _mm512_loadu_si512(cargo + i);
    _mm512_storeu_si512(kept + within, sizeof(U) == 4
                                           ? _mm512_mask_compress_epi32(all, inside.raw, all)
                                           : _mm512_mask_compress_epi64(all, inside.raw, all));
    below += hn::CountTrue(tag, some < low);
    within += hn::CountTrue(tag, inside);
  }
#endif
  for (; i < count; ++i) {
    kept[within] = cargo[i];
    below += keys[i] < range.low ? 1 : 0;
    within += static_cast<U>(keys[i] - range.low) <= span ? 1 : 0;
  }
  return {below, within};
}

// Each key goes to the place that the number of lesser ones gives. Equal keys leave gaps after
// theirs.
template <class U>
void SortFew(U* keys, int64_t count) {
  std::array<U, kFewKeys> given{};
  std::array<U, kFewKeys> places;
  std::copy_n(keys, count, given.begin());
  for (int64_t first = 0; first < count; first += 2 * kLanes<U>) {
    Vector<U> some[2];
    Vector<U> lesser[2] = {};
    std::memcpy(some, &given[first], sizeof(some));
    for (int64_t i = 0; i < count; ++i) {
      for (int j = 0; j < 2; ++j) lesser[j] = given[i] < some[j] ? lesser[j] + 1 : lesser[j];
    }
    std::memcpy(&places[first], lesser, sizeof(lesser));
  }
  std::fill_n(keys, count, 0);
  for (int64_t i = 0; i < count; ++i) keys[places[i]] = given[i];
  std::inclusive_scan(keys, keys + count, keys, [](U a, U b) { return std::max(a, b); });
}

template <class U>
KeyRange<U> Cover(const U* keys, int64_t count, KeyRange<U> range) {
  for (int64_t i = 0; i < count; ++i)
    range = {std::min(range.low, keys[i]), std::max(range.high, keys[i])};
  return range;
}

template <class U>
constexpr KeyLoops<U> kLoopsOf = [] {
  KeyLoops<U> loops = {
      .encode = Encode<U>, .decode = Decode<U>, .sort_columns = SortColumns<U>, .widen = Widen<U>};
  if constexpr (sizeof(U) >= 4) {
    loops.descend = Descend<U>;
    loops.sift = Sift<U>;
    loops.sort_few = SortFew<U>;
    loops.cover = Cover<U>;
  }
  return loops;
}();

}  // namespace

const KeyLoopsByWidth* KeyLoopsOfTarget() {
  static constexpr KeyLoopsByWidth kLoops = {kLoopsOf<uint8_t>, kLoopsOf<uint16_t>,
                                             kLoopsOf<uint32_t>, kLoopsOf<uint64_t>};
  return &kLoops;
}

}  // namespace arrayd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace arrayd::kernels::cpu {

HWY_EXPORT(KeyLoopsOfTarget);

const KeyLoopsByWidth& FindKeyLoops() { return *HWY_DYNAMIC_DISPATCH(KeyLoopsOfTarget)(); }

}  // namespace arrayd::kernels::cpu
#endif
