#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/routines/product.h"
#include "kernels/cpu/runtime/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/routines/small_product_loops.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include "kernels/cpu/loops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace arrayd::kernels::cpu::HWY_NAMESPACE {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// An element is kParts values of T.
template <class T, int kParts>
class SmallLoops {
 public:
  static void Dot(const PartialProduct& p) {
    const Line a = {p.a.data, p.a.column_stride};
    const Line b = {p.b.data, p.b.row_stride};
    if (a.stride != kSize)
      return b.stride == kSize ? DotOf<true, false>(b, a, p) : DotOf<false, false>(a, b, p);
    return b.stride == kSize ? DotOf<true, true>(a, b, p) : DotOf<true, false>(a, b, p);
  }

  static void Shallow(const PartialProduct& p) {
    if (p.b.column_stride == kSize || p.columns == 1) return AddRows(p);
    Scratch scratch;
    PartialProduct dense = p;
    dense.b = {scratch.Take(p.depth * p.columns * kSize), p.columns * kSize, kSize};
    FindMoveLoops(kSize).copy(dense.b, p.b, p.depth, p.columns);
    AddRows(dense);
  }

 private:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr int64_t kSize = kParts * sizeof(T);
  static constexpr int64_t kWidth = kVectorBytes / kSize;  // Elements in a vector.

  struct Line {
    const std::byte* data;
    int64_t stride;
  };

  static HWY_INLINE const T* At(const std::byte* data) { return reinterpret_cast<const T*>(data); }

  // Loading each lane is quicker than a gather instruction.
  template <size_t... kLane>
  static HWY_INLINE V Assembled(Line line, std::index_sequence<kLane...>) {
    return V{Vector<T>{Read<T>(line.data + static_cast<int64_t>(kLane / kParts) * line.stride,
                               kLane % kParts)...}};
  }

  template <bool kDense>
  static HWY_INLINE V Next(Line& line) {
    const Line from = line;
    line.data += kWidth * (kDense ? kSize : line.stride);
    if constexpr (kDense) return hn::LoadU(D(), At(from.data));
    if (kParts == 1 && from.stride == -kSize) {
      return hn::Reverse(D(), hn::LoadU(D(), At(from.data - (kWidth - 1) * kSize)));
    }
    return Assembled(from, std::make_index_sequence<kLanes<T>>());
  }

  // The bits are the same if a and b change places.
  template <bool kDenseA, bool kDenseB>
  static void DotOf(Line a, Line b, const PartialProduct& p) {
    constexpr int kChains = 4;  // They hide the latency of an addition.
    int64_t left = p.depth;
    T real = 0;
    T imag = 0;
    if (left >= kWidth) {
      // Of the products of like parts, and of unlike ones.
      V like[kChains];
      V unlike[kChains];
      const auto add = [&](int chain) HWY_ATTR {
        const V x = Next<kDenseA>(a);
        const V y = Next<kDenseB>(b);
        like[chain] = hn::MulAdd(x, y, like[chain]);
        if (kParts == 2) unlike[chain] = hn::MulAdd(x, hn::Reverse2(D(), y), unlike[chain]);
      };
      for (int chain = 0; chain < kChains; ++chain) like[chain] = unlike[chain] = hn::Zero(D());
      for (; left >= kChains * kWidth; left -= kChains * kWidth) {
#pragma GCC unroll 4
        for (int chain = 0; chain < kChains; ++chain) add(chain);
      }
      for (; left >= kWidth; left -= kWidth) add(0);

      V sum = (like[0] + like[1]) + (like[2] + like[3]);
      if constexpr (kParts == 2) {
        sum = hn::OddEven(hn::Neg(sum), sum);
        const V crossed = (unlike[0] + unlike[1]) + (unlike[2] + unlike[3]);
        imag = hn::GetLane(
            hn::SumOfLanes(D(), hn::OddEven(hn::Zero(D()), crossed + hn::Reverse2(D(), crossed))));
      }
      real = hn::GetLane(hn::SumOfLanes(D(), sum));
    }
    for (; left > 0; --left, a.data += a.stride, b.data += b.stride) {
      const T* const x = At(a.data);
      const T* const y = At(b.data);
      real = std::fma(x[0], y[0], real);
      if constexpr (kParts == 2) {
        real = std::fma(-x[1], y[1], real);
        imag += x[0] * y[1] + x[1] * y[0];
      }
    }
    Write(p.c.data, 0, p.adds ? Read<T>(p.c.data, 0) + real : real);
    if (kParts == 2) Write(p.c.data, 1, p.adds ? Read<T>(p.c.data, 1) + imag : imag);
  }

  // The rows of b are dense.
  static void AddRows(const PartialProduct p) {
    const V signs = hn::OddEven(hn::Set(D(), 1), hn::Set(D(), -1));
    for (int64_t column = 0; column < p.columns; column += kWidth) {
      const int64_t width = std::min(kWidth, p.columns - column);
      const auto lanes = hn::FirstN(D(), kParts * width);
      for (int64_t row = 0; row < p.rows; ++row) {
        const std::byte* a = p.a.data + row * p.a.row_stride;
        const std::byte* b = p.b.data + column * kSize;
        T* const c = reinterpret_cast<T*>(p.c.data + row * p.c.row_stride + column * kSize);
        V by_real = p.adds ? hn::MaskedLoad(lanes, D(), c) : hn::Zero(D());
        V by_imag = hn::Zero(D());
        for (int64_t k = 0; k < p.depth; ++k, a += p.a.column_stride, b += p.b.row_stride) {
          const V right = hn::MaskedLoad(lanes, D(), At(b));
          by_real = hn::MulAdd(hn::Set(D(), At(a)[0]), right, by_real);
          by_imag = hn::MulAdd(hn::Set(D(), At(a)[1]), right, by_imag);
        }
        const V sum = hn::MulAdd(hn::Reverse2(D(), by_imag), signs, by_real);
        width == kWidth ? hn::StoreU(sum, D(), c) : hn::BlendedStore(sum, lanes, D(), c);
      }
    }
  }
};

}  // namespace

SmallProductLoops SmallProductLoopsFor(model::DType dtype) {
  switch (dtype) {
    case model::DType::kFloat32:
      return {SmallLoops<float, 1>::Dot, nullptr};
    case model::DType::kFloat64:
      return {SmallLoops<double, 1>::Dot, nullptr};
    case model::DType::kComplex64:
      return {SmallLoops<float, 2>::Dot, SmallLoops<float, 2>::Shallow};
    case model::DType::kComplex128:
      return {SmallLoops<double, 2>::Dot, SmallLoops<double, 2>::Shallow};
    default:
      return {};
  }
}
#else
SmallProductLoops SmallProductLoopsFor(model::DType /*dtype*/) { return {}; }
#endif

}  // namespace arrayd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace arrayd::kernels::cpu {

HWY_EXPORT(SmallProductLoopsFor);

SmallProductLoops FindSmallProductLoops(model::DType dtype) {
  return HWY_DYNAMIC_DISPATCH(SmallProductLoopsFor)(dtype);
}

}  // namespace arrayd::kernels::cpu
#endif
