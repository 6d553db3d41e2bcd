#include <bit>
#include <utility>

#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/loops/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/loops/division_loops.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include "kernels/cpu/loops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace arrayd::kernels::cpu::HWY_NAMESPACE {

// The x86 baseline can neither round a vector nor fuse a product with a sum.
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
namespace {

using model::Op;

// A shortcut gives exactly what the functor of proto/scalar gives, wherever it Covers the
// operands.

// Rounding cannot carry a quotient to a whole number if the dividend has bits to spare.
template <Op kOp, class T>
struct IntegerDivision {
  using Real = std::conditional_t<sizeof(T) <= 2, float, double>;

  static ARRAYD_HD bool Fits(T x) {
    if constexpr (sizeof(T) < 8) return true;
    return scalar::kIsSigned<T> ? IsSmallWhole(x) : static_cast<uint64_t>(x) < kSmallWhole;
  }

  static ARRAYD_HD bool Covers(T a, T b) {
    const bool overflows = scalar::kIsSigned<T> & (a == scalar::kLowest<T>)&(b == T(-1));
    return (b != 0) & !overflows & Fits(a) & Fits(b);
  }

  static ARRAYD_HD T Apply(T a, T b) {
    const bool floors = kOp != Op::kFmod && scalar::kIsSigned<T>;
    T quotient;
    if constexpr (sizeof(T) == 8) {
      const Real ratio = SmallToReal(a) / SmallToReal(b);
      quotient = SmallToInteger(floors ? ::floor(ratio) : ::trunc(ratio));
    } else {
      const Real ratio = static_cast<Real>(a) / static_cast<Real>(b);
      quotient = static_cast<T>(floors ? ::floor(ratio) : ratio);
    }
    if (kOp == Op::kFloorDivide) return quotient;
    return scalar::Subtract::Apply(a, scalar::Multiply::Apply(quotient, b));
  }
};

// While the quotient is small, it is at most one too high, and a fused product leaves the exact
// rest.
template <Op kOp, class T>
struct FloatDivision {
  static ARRAYD_HD bool Covers(T a, T b) {
    constexpr auto kLimit = static_cast<T>(uint64_t{1} << (scalar::kFractionBits<T> - 3));
    return (::fabs(a) < ::fabs(b) * kLimit) & (::fabs(b) < scalar::Infinity<T>());
  }

  static ARRAYD_HD T Apply(T a, T b) {
    const T guess = ::floor(::fabs(a) / ::fabs(b));
    const T times = ::fma(-guess, ::fabs(b), ::fabs(a)) < 0 ? guess - 1 : guess;
    const T rest = ::copysign(::fma(-times, ::fabs(b), ::fabs(a)), a);
    if (kOp == Op::kFmod) return rest;
    const T sign = ::copysign(T{1}, a) * ::copysign(T{1}, b);
    const bool upwards = (rest != 0) & (sign < 0);
    if (kOp == Op::kRemainder) return ::copysign(upwards ? rest + b : rest, b);
    return sign * (upwards ? times + 1 : times);
  }
};

// Smith's method, with the parts exchanged in place of a branch.
template <class T>
struct ComplexDivision {
  using Part = decltype(T::re);

  static ARRAYD_HD bool Covers(T a, T b) {
    const Part divisor = ::fabs(b.re) + ::fabs(b.im);
    return (divisor > 0) & (divisor + ::fabs(a.re) + ::fabs(a.im) < scalar::Infinity<Part>());
  }

  static ARRAYD_HD T Apply(T a, T b) {
    const bool flat = ::fabs(b.re) >= ::fabs(b.im);
    const Part major = flat ? b.re : b.im;
    const Part minor = flat ? b.im : b.re;
    const Part ratio = minor / major;
    const Part scale = 1 / (major + minor * ratio);
    const Part of_re = flat ? 1 : ratio;
    const Part of_im = flat ? ratio : 1;
    return {(a.re * of_re + a.im * of_im) * scale,
            (a.im * of_re + scalar::HiddenNegative(a.re) * of_im) * scale};
  }
};

// Any block that the shortcut does not wholly cover goes to the scalar loop.
template <class Shortcut, Op kOp, model::DType kDType, class T>
void MapCovered(int64_t count, std::byte* out, const Source& first, const Source& second,
                const Source&) {
  static const Loop fallback = FindScalarLoop(kOp, kDType);
  Source a = first;
  Source b = second;
  for (; count > 0; count -= kBlock) {
    Bits<std::min<int>(sizeof(T), 8)> uncovered = 0;
    for (int i = 0; i < kBlock; ++i) {
      uncovered |= Shortcut::Covers(Read<T>(a.data, i), Read<T>(b.data, i)) ? 0 : 1;
    }
    if (uncovered != 0) {
      fallback(std::min(count, kBlock), out, Source(a), Source(b), first);
    } else {
      ARRAYD_VECTORIZE
      for (int i = 0; i < kBlock; ++i) {
        Write(out, i, Shortcut::Apply(Read<T>(a.data, i), Read<T>(b.data, i)));
      }
    }
    out += kBlock * sizeof(T);
    a.data += a.block_step;
    b.data += b.block_step;
  }
}

template <Op kOp, model::DType kDType, class T>
constexpr Loop kWholeDivision = MapCovered<
    std::conditional_t<scalar::kIsFloat<T>, FloatDivision<kOp, T>, IntegerDivision<kOp, T>>, kOp,
    kDType, T>;

// Exact unsigned division by a number above 1, by Granlund and Montgomery's method.
template <class U>
class Reciprocal {
 public:
  explicit Reciprocal(U divisor)
      : shift_(std::bit_width(divisor - 1U) - 1),
        factor_((((uint64_t{2} << shift_) - divisor) << kBits) / divisor + 1) {}

  HWY_INLINE U Times(U x) const {
    const auto high = static_cast<U>(static_cast<Bits<2 * sizeof(U)>>(x) * factor_ >> kBits);
    return static_cast<U>(high + (static_cast<U>(x - high) >> 1)) >> shift_;
  }

 private:
  static constexpr int kBits = 8 * sizeof(U);
  int shift_;
  U factor_;
};

// Bytes are multiplied in 16-bit lanes anyway, and there the factor alone is exact enough.
template <>
class Reciprocal<uint8_t> {
 public:
  explicit Reciprocal(uint8_t divisor) : factor_(0xffff / divisor + 1) {}

  HWY_INLINE uint16_t Times(uint16_t x) const { return uint32_t{x} * factor_ >> 16; }

 private:
  uint16_t factor_;
};

// kFloorDivide or kRemainder, without dividing if the divisor is the same everywhere.
template <Op kOp, model::DType kDType, class T>
void DivideNarrow(int64_t count, std::byte* out, const Source& first, const Source& second,
                  const Source& third) {
  using U = Signless<T>;
  if (second.block_step != 0 || Read<T>(second.data, 0) < 2) {
    return kWholeDivision<kOp, kDType, T>(count, out, first, second, third);
  }
  const auto divisor = Read<U>(second.data, 0);
  const Reciprocal<U> reciprocal(divisor);
  for (Source a = first; count > 0; count -= kBlock) {
    ARRAYD_VECTORIZE
    for (int i = 0; i < kBlock; ++i) {
      const auto x = Read<U>(a.data, i);
      // The floor of a negative quotient is ~(~x / divisor).
      const U flip = std::cmp_less(static_cast<T>(x), 0) ? scalar::kHighest<U> : 0;
      const U quotient = reciprocal.Times(static_cast<U>(x ^ flip)) ^ flip;
      Write<U>(out, i, kOp == Op::kFloorDivide ? quotient : x - quotient * divisor);
    }
    out += kBlock * sizeof(T);
    a.data += a.block_step;
  }
}

// Squares a whole block until its largest exponent is used up.
template <class T>
void IntegerPower(int64_t count, std::byte* out, const Source& a, const Source& b, const Source&) {
  for (int64_t block = 0; block * kBlock < count; ++block) {
    T bases[kBlock];
    T exponents[kBlock];
    T powers[kBlock];
    std::memcpy(bases, a.data + block * a.block_step, sizeof(bases));
    std::memcpy(exponents, b.data + block * b.block_step, sizeof(exponents));
    T bits = 0;
    for (int i = 0; i < kBlock; ++i) {
      bits |= exponents[i];
      powers[i] = (exponents[i] & 1) != 0 ? bases[i] : T{1};
    }
    while ((bits >>= 1) != 0) {
      for (int i = 0; i < kBlock; ++i) {
        exponents[i] >>= 1;
        bases[i] = scalar::Multiply::Apply(bases[i], bases[i]);
        powers[i] = scalar::Multiply::Apply(powers[i], (exponents[i] & 1) != 0 ? bases[i] : T{1});
      }
    }
    std::memcpy(out + block * sizeof(powers), powers, sizeof(powers));
  }
}

}  // namespace

Loop DivisionLoop(Op op, model::DType dtype) {
  return VisitDType(dtype, [&]<class T, model::DType kDType>() -> Loop {
    if constexpr (scalar::kIsComplex<T>) {
      if (op == Op::kDivide) return MapCovered<ComplexDivision<T>, Op::kDivide, kDType, T>;
    }
    if constexpr (scalar::kIsInteger<T>) {
      if (op == Op::kPow) return IntegerPower<Signless<T>>;
    }
    if constexpr (scalar::kIsInteger<T> && sizeof(T) <= 4) {
      if (op == Op::kFloorDivide) return DivideNarrow<Op::kFloorDivide, kDType, T>;
      if (op == Op::kRemainder) return DivideNarrow<Op::kRemainder, kDType, T>;
    }
    if constexpr (scalar::kIsInteger<T> || scalar::kIsFloat<T>) {
      if (op == Op::kFloorDivide) return kWholeDivision<Op::kFloorDivide, kDType, T>;
      if (op == Op::kRemainder) return kWholeDivision<Op::kRemainder, kDType, T>;
      constexpr Op kTruncating = scalar::kIsUnsigned<T> ? Op::kRemainder : Op::kFmod;
      if (op == Op::kFmod) return kWholeDivision<kTruncating, kDType, T>;
    }
    return nullptr;
  });
}

#else

Loop DivisionLoop(model::Op, model::DType) { return nullptr; }

#endif

}  // namespace arrayd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace arrayd::kernels::cpu {

HWY_EXPORT(DivisionLoop);

Loop FindDivisionLoop(model::Op op, model::DType dtype) {
  return HWY_DYNAMIC_DISPATCH(DivisionLoop)(op, dtype);
}

}  // namespace arrayd::kernels::cpu
#endif
