#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/loops/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/loops/product_range_loops.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include "kernels/cpu/loops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace arrayd::kernels::cpu::HWY_NAMESPACE {
namespace {

// Which pairs come here depends on their neighbours, and must not change a result. Scaling a real
// number changes no later rounding. It may change that of a complex number's smaller part, so one
// is scaled only if its own plain product lost something.
template <class T>
HWY_INLINE scalar::Scaled<T> Product(T a, T b) {
  if constexpr (scalar::kIsComplex<T>) {
    const T plain = scalar::Multiply::Apply(a, b);
    const scalar::Scaled<T> scaled = scalar::ScaledProduct(a, b);
    if (scaled.exponent == 0) return scaled;
    const T back = scalar::Unscaled<T>({plain, -scaled.exponent});
    return scalar::Equal::Apply(back, scaled.value) ? scalar::Scaled<T>{plain, 0} : scaled;
  } else {
    const scalar::Scaled<T> first = scalar::NearOne(a);
    const scalar::Scaled<T> second = scalar::NearOne(b);
    return {first.value * second.value, first.exponent + second.exponent};
  }
}

template <class T>
void AlongRows(std::byte* out, const std::byte* in, int64_t rows, int64_t length,
               int64_t* exponents) {
  const int64_t pairs = length / 2;
  for (int64_t row = 0; row < rows; ++row) {
    int64_t exponent = 0;
    ARRAYD_VECTORIZE
    for (int64_t i = 0; i < pairs; ++i) {
      const scalar::Scaled<T> product = Product(Read<T>(in, 2 * i), Read<T>(in, 2 * i + 1));
      Write(out, i, product.value);
      exponent += product.exponent;
    }
    exponents[row] += exponent;
    in += length * sizeof(T);
    out += (length - pairs) * sizeof(T);
  }
}

template <class T>
void AcrossRows(std::byte* out, const std::byte* first, const std::byte* second, int64_t pairs,
                int64_t width, int64_t* exponents) {
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const int64_t at = pair * width;
    ARRAYD_VECTORIZE
    for (int64_t i = 0; i < width; ++i) {
      const scalar::Scaled<T> product =
          Product(Read<T>(first, 2 * at + i), Read<T>(second, 2 * at + i));
      Write(out, at + i, product.value);
      exponents[i] += product.exponent;
    }
  }
}

template <class T>
void Unscale(std::byte* values, const int64_t* exponents, int64_t count) {
  ARRAYD_VECTORIZE
  for (int64_t i = 0; i < count; ++i) {
    Write(values, i, scalar::Unscaled<T>({Read<T>(values, i), exponents[i]}));
  }
}

}  // namespace

const ProductRangeLoops* ProductRangeLoopsFor(model::DType dtype) {
  return VisitDType(dtype, []<class T, model::DType>() -> const ProductRangeLoops* {
    if constexpr (scalar::kIsFloat<T> || scalar::kIsComplex<T>) {
      static constexpr ProductRangeLoops kLoops = {AlongRows<T>, AcrossRows<T>, Unscale<T>};
      return &kLoops;
    } else {
      return nullptr;
    }
  });
}

}  // namespace arrayd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace arrayd::kernels::cpu {

HWY_EXPORT(ProductRangeLoopsFor);

const ProductRangeLoops* FindProductRangeLoops(model::DType dtype) {
  return HWY_DYNAMIC_DISPATCH(ProductRangeLoopsFor)(dtype);
}

}  // namespace arrayd::kernels::cpu
#endif
