// What the loops of one SIMD target share. Highway includes this once for each target.
#if defined(ARRAYD_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ARRAYD_CPU_SIMD_INL_H
#undef ARRAYD_CPU_SIMD_INL_H
#else
#define ARRAYD_CPU_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/loops/loops.h"

// Before a loop whose iterations are independent. The second is for a loop over one vector's lanes,
// which the compiler would otherwise unroll before it tried to vectorise it.
#ifdef __clang__
#define ARRAYD_VECTORIZE _Pragma("clang loop vectorize(assume_safety)")
#define ARRAYD_VECTORIZE_LANES ARRAYD_VECTORIZE
#else
#define ARRAYD_VECTORIZE _Pragma("GCC ivdep")
#define ARRAYD_VECTORIZE_LANES _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

HWY_BEFORE_NAMESPACE();
namespace arrayd::kernels::cpu::HWY_NAMESPACE {

// Highway calls the x86 baseline scalar, but the compiler has SSE2 there.
inline constexpr int kVectorBytes = HWY_TARGET == HWY_AVX3 ? 64 : HWY_TARGET == HWY_AVX2 ? 32 : 16;

template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int kBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};
template <class T, int kBytes = kVectorBytes>
using Vector = typename VectorOf<T, kBytes>::Type;

// AVX2 cannot convert between int64 and float64, but a whole number below kSmallWhole in magnitude
// lies in the last bits of its sum with kWholeAnchor.
inline constexpr int64_t kSmallWhole = int64_t{1} << 51;
inline constexpr double kWholeAnchor = 0x1.8p52;

HWY_INLINE bool IsSmallWhole(int64_t x) {
  return static_cast<uint64_t>(x) + kSmallWhole < 2 * kSmallWhole;
}
HWY_INLINE double SmallToReal(int64_t x) {
  return scalar::BitCast<double>(x + scalar::BitCast<int64_t>(kWholeAnchor)) - kWholeAnchor;
}
HWY_INLINE int64_t SmallToInteger(double whole) {
  return scalar::BitCast<int64_t>(whole + kWholeAnchor) - scalar::BitCast<int64_t>(kWholeAnchor);
}

// The Loop that applies `Functor` to inputs of the types A, B and C, as many as are given.
template <class Functor, class A, class B = void, class C = void>
void Map(int64_t count, std::byte* out, const Source& first, const Source& second,
         const Source& third) {
  Source a = first;
  Source b = second;
  Source c = third;
  const auto apply = [&](int i) __attribute__((always_inline)) {
    if constexpr (std::is_void_v<B>) {
      return Functor::Apply(Read<A>(a.data, i));
    } else if constexpr (std::is_void_v<C>) {
      return Functor::Apply(Read<A>(a.data, i), Read<B>(b.data, i));
    } else {
      return Functor::Apply(Read<A>(a.data, i), Read<B>(b.data, i), Read<C>(c.data, i));
    }
  };
  for (; count > 0; count -= kBlock) {
    ARRAYD_VECTORIZE
    for (int i = 0; i < kBlock; ++i) Write(out, i, apply(i));
    out += kBlock * sizeof(apply(0));
    a.data += a.block_step;
    b.data += b.block_step;
    c.data += c.block_step;
  }
}

}  // namespace arrayd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
