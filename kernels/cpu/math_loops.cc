#include <limits>

#include "kernels/cpu/elements.h"
#include "kernels/cpu/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/math_loops.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace arrayd::kernels::cpu::HWY_NAMESPACE {

// SLEEF's name for a function on this target. In the plain sin, cos and tan, a large argument
// changes the result in other lanes; in the finz and cinz forms it does not.
#undef ARRAYD_SLEEF_F32
#undef ARRAYD_SLEEF_F64
#if HWY_TARGET == HWY_AVX3
#define ARRAYD_SLEEF_F32(name, ulp) Sleef_finz_##name##f16_##ulp##avx512f
#define ARRAYD_SLEEF_F64(name, ulp) Sleef_finz_##name##d8_##ulp##avx512f
#elif HWY_TARGET == HWY_AVX2
#define ARRAYD_SLEEF_F32(name, ulp) Sleef_finz_##name##f8_##ulp##avx2
#define ARRAYD_SLEEF_F64(name, ulp) Sleef_finz_##name##d4_##ulp##avx2
#elif HWY_ARCH_X86_64
#define ARRAYD_SLEEF_F32(name, ulp) Sleef_cinz_##name##f4_##ulp##sse2
#define ARRAYD_SLEEF_F64(name, ulp) Sleef_cinz_##name##d2_##ulp##sse2
#elif HWY_ARCH_ARM_A64
#define ARRAYD_SLEEF_F32(name, ulp) Sleef_finz_##name##f4_##ulp##advsimd
#define ARRAYD_SLEEF_F64(name, ulp) Sleef_finz_##name##d2_##ulp##advsimd
#endif

#ifdef ARRAYD_SLEEF_F32

// Functor, SLEEF's name and accuracy, and for float32 and float64 the size of argument above which
// SLEEF overflows too early and the functor takes over.
// clang-format off
#define ARRAYD_UNARY_MATH(X)                      \
  X(Exp,   exp,   u10, kNoLimit, kNoLimit)        \
  X(Expm1, expm1, u10, 88,       709)             \
  X(Log,   log,   u35, kNoLimit, kNoLimit)        \
  X(Log1p, log1p, u10, 1e37,     1e306)           \
  X(Log2,  log2,  u35, kNoLimit, kNoLimit)        \
  X(Log10, log10, u10, kNoLimit, kNoLimit)        \
  X(Sin,   sin,   u35, kNoLimit, kNoLimit)        \
  X(Cos,   cos,   u35, kNoLimit, kNoLimit)        \
  X(Tan,   tan,   u35, kNoLimit, kNoLimit)        \
  X(Asin,  asin,  u35, kNoLimit, kNoLimit)        \
  X(Acos,  acos,  u35, kNoLimit, kNoLimit)        \
  X(Atan,  atan,  u35, kNoLimit, kNoLimit)        \
  X(Sinh,  sinh,  u35, 88,       709)             \
  X(Cosh,  cosh,  u35, 88,       709)             \
  X(Tanh,  tanh,  u35, kNoLimit, kNoLimit)        \
  X(Asinh, asinh, u10, 1e19,     1e154)           \
  X(Acosh, acosh, u10, 1e19,     1e154)           \
  X(Atanh, atanh, u10, kNoLimit, kNoLimit)
#define ARRAYD_BINARY_MATH(X)                     \
  X(Pow,   pow,   u10, kNoLimit, kNoLimit)        \
  X(Atan2, atan2, u35, kNoLimit, kNoLimit)        \
  X(Hypot, hypot, u35, kNoLimit, kNoLimit)
// clang-format on

// sleef.h declares only what the whole file's compiler flags allow.
extern "C" {
#define ARRAYD_DECLARE_UNARY(Functor, name, ulp, ...)       \
  Vector<float> ARRAYD_SLEEF_F32(name, ulp)(Vector<float>); \
  Vector<double> ARRAYD_SLEEF_F64(name, ulp)(Vector<double>);
#define ARRAYD_DECLARE_BINARY(Functor, name, ulp, ...)                     \
  Vector<float> ARRAYD_SLEEF_F32(name, ulp)(Vector<float>, Vector<float>); \
  Vector<double> ARRAYD_SLEEF_F64(name, ulp)(Vector<double>, Vector<double>);
ARRAYD_UNARY_MATH(ARRAYD_DECLARE_UNARY)
ARRAYD_BINARY_MATH(ARRAYD_DECLARE_BINARY)
}

namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

template <class T>
HWY_INLINE Vector<T> ReadVector(const std::byte* array, int64_t index) {
  Vector<T> x;
  std::memcpy(&x, array + index * sizeof(T), sizeof(x));
  return x;
}

template <class T>
HWY_INLINE bool AnyBeyond(Vector<T> x, T limit) {
  const auto beyond = (x > limit) | (x < -limit);
  uint64_t words[kLanes<uint64_t>];
  std::memcpy(words, &beyond, sizeof(words));
  uint64_t any = 0;
  for (uint64_t word : words) any |= word;
  return any != 0;
}

template <class Functor, class T, auto kFunction, int kArity, class Limit>
void MapVectors(int64_t count, std::byte* out, const Source& a, const Source& b, const Source&) {
  const int64_t a_mask = a.block_step == 0 ? 0 : -1;
  const int64_t b_mask = b.block_step == 0 ? 0 : -1;
  const std::byte* first = a.data;
  const std::byte* second = b.data;
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const Vector<T> x = ReadVector<T>(first, i & a_mask);
    Vector<T> y;
    if constexpr (kArity == 2) {
      y = kFunction(x, ReadVector<T>(second, i & b_mask));
    } else {
      y = kFunction(x);
      if constexpr (constexpr T kLimit = Limit{}(); kLimit != kNoLimit) {
        if (AnyBeyond<T>(x, kLimit)) {
          for (int lane = 0; lane < kLanes<T>; ++lane) {
            if (::fabs(x[lane]) > kLimit) y[lane] = Functor::Apply(T{x[lane]});
          }
        }
      }
    }
    std::memcpy(out + i * sizeof(T), &y, sizeof(y));
  }
}

}  // namespace

Loop MathLoop(model::Op op, model::DType dtype) {
  if (dtype != model::DType::kFloat32 && dtype != model::DType::kFloat64) return nullptr;
  switch (op) {
#define ARRAYD_MATH_CASE(Functor, name, ulp, limit32, limit64)                        \
  case model::Op::k##Functor: {                                                       \
    constexpr int kArity = model::Info(model::Op::k##Functor).arity;                  \
    using Limit32 = decltype([] { return static_cast<float>(limit32); });             \
    using Limit64 = decltype([] { return static_cast<double>(limit64); });            \
    return dtype == model::DType::kFloat32                                            \
               ? MapVectors<scalar::Functor, float, ARRAYD_SLEEF_F32(name, ulp), kArity, Limit32> \
               : MapVectors<scalar::Functor, double, ARRAYD_SLEEF_F64(name, ulp), kArity, Limit64>; \
  }
    ARRAYD_UNARY_MATH(ARRAYD_MATH_CASE)
    ARRAYD_BINARY_MATH(ARRAYD_MATH_CASE)
    default:
      return nullptr;
  }
}

#else

Loop MathLoop(model::Op, model::DType) { return nullptr; }

#endif

}  // namespace arrayd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace arrayd::kernels::cpu {

HWY_EXPORT(MathLoop);

Loop FindMathLoop(model::Op op, model::DType dtype) {
  return HWY_DYNAMIC_DISPATCH(MathLoop)(op, dtype);
}

}  // namespace arrayd::kernels::cpu
#endif
