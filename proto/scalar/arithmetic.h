#pragma once

#include "proto/scalar/logic.h"
#include "proto/scalar/real_math.h"
#include "proto/scalar/types.h"

// Arithmetic, signs and rounding. Integers wrap around.
namespace arrayd::scalar {

struct Add {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    if constexpr (kIsBool<T>) {
      return LogicalOr::Apply(a, b);
    } else if constexpr (kIsInteger<T>) {
      return static_cast<T>(static_cast<Word<T>>(a) + static_cast<Word<T>>(b));
    } else if constexpr (kIsComplex<T>) {
      return {a.re + b.re, a.im + b.im};
    } else {
      return a + b;
    }
  }
};

struct Subtract {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    if constexpr (kIsInteger<T>) {
      return static_cast<T>(static_cast<Word<T>>(a) - static_cast<Word<T>>(b));
    } else if constexpr (kIsComplex<T>) {
      return {a.re - b.re, a.im - b.im};
    } else {
      return a - b;
    }
  }
};

// -x. Where g++ 12 sees products alternately subtracted and added, it fuses them in spite of
// -ffp-contract=off.
template <class T>
ARRAYD_HD T HiddenNegative(T x) {
#ifdef __CUDACC_RTC__
  return -x;
#else
  return BitCast<T>(BitCast<Word<T>>(x) ^ Word<T>{1} << (kBitsOf<T> - 1));
#endif
}

struct Multiply {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    if constexpr (kIsBool<T>) {
      return LogicalAnd::Apply(a, b);
    } else if constexpr (kIsInteger<T>) {
      return static_cast<T>(static_cast<Word<T>>(a) * static_cast<Word<T>>(b));
    } else if constexpr (kIsComplex<T>) {
      return {a.re * b.re + HiddenNegative(a.im) * b.im, a.re * b.im + a.im * b.re};
    } else {
      return a * b;
    }
  }
};

struct Divide {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    return a / b;
  }

  // Smith's method: scaling by the divisor's larger part avoids squaring either.
  template <class T>
  static ARRAYD_HD Complex<T> Apply(Complex<T> a, Complex<T> b) {
    if (::fabs(b.re) >= ::fabs(b.im)) {
      if (b.re == 0) return {a.re / ::fabs(b.re), a.im / ::fabs(b.re)};
      const T ratio = b.im / b.re;
      const T scale = 1 / (b.re + b.im * ratio);
      return {(a.re + a.im * ratio) * scale, (a.im - a.re * ratio) * scale};
    }
    const T ratio = b.re / b.im;
    const T scale = 1 / (b.im + b.re * ratio);
    return {(a.re * ratio + a.im) * scale, (a.im * ratio - a.re) * scale};
  }
};

// These three change the sign bit alone, even of a NaN.
#ifdef __CUDACC_RTC__
// A GPU's neg and abs are additions, which lose a NaN's sign. The compiler may turn plain bit
// operations back into them, so these are assembly.
template <class T>
ARRAYD_HD T FlipSignWhere(T x, Word<T> top_bit) {
  Word<T> bits = BitCast<Word<T>>(x);
  if constexpr (kBitsOf<T> == 32) {
    asm("xor.b32 %0, %0, %1;" : "+r"(bits) : "r"(top_bit & 1U << 31));
  } else {
    asm("xor.b64 %0, %0, %1;" : "+l"(bits) : "l"(top_bit & 1ULL << 63));
  }
  return BitCast<T>(bits);
}
template <class T>
ARRAYD_HD T FlipSign(T x) {
  return FlipSignWhere(x, ~Word<T>{0});
}
template <class T>
ARRAYD_HD T ClearSign(T x) {
  return FlipSignWhere(x, BitCast<Word<T>>(x));
}
template <class T>
ARRAYD_HD T WithSignOf(T x, T sign) {
  return FlipSignWhere(x, BitCast<Word<T>>(x) ^ BitCast<Word<T>>(sign));
}
#else
template <class T>
ARRAYD_HD T FlipSign(T x) {
  return -x;
}
template <class T>
ARRAYD_HD T ClearSign(T x) {
  return ::fabs(x);
}
template <class T>
ARRAYD_HD T WithSignOf(T x, T sign) {
  return ::copysign(x, sign);
}
#endif

struct Negative {
  template <class T>
  static ARRAYD_HD T Apply(T x) {
    if constexpr (kIsInteger<T>) {
      return Subtract::Apply(T{0}, x);
    } else if constexpr (kIsComplex<T>) {
      return {FlipSign(x.re), FlipSign(x.im)};
    } else {
      return FlipSign(x);
    }
  }
};

// Whether truncating division, which left `rest`, went one above floor division.
template <class T>
ARRAYD_HD Bool TruncatedUpwards(T rest, T divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0);
}

struct FloorDivide {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    if constexpr (kIsUnsigned<T>) {
      return b == 0 ? T{0} : static_cast<T>(a / b);
    } else if constexpr (kIsSigned<T>) {
      if (b == 0) return 0;
      if (b == -1) return Negative::Apply(a);
      return static_cast<T>(a / b - (TruncatedUpwards(static_cast<T>(a % b), b) ? 1 : 0));
    } else {
      if (b == 0) return a / b;
      // Taking the exact rest off first leaves a quotient within rounding of a whole number.
      const T rest = ::fmod(a, b);
      const T quotient = (a - rest) / b - (TruncatedUpwards(rest, b) ? T{1} : T{0});
      if (quotient == 0) return ::copysign(T{0}, a / b);
      const T whole = ::floor(quotient);
      return quotient - whole > T{0.5} ? whole + 1 : whole;
    }
  }
};

// Has the divisor's sign.
struct Remainder {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    if constexpr (kIsUnsigned<T>) {
      return b == 0 ? T{0} : static_cast<T>(a % b);
    } else if constexpr (kIsSigned<T>) {
      if (b == 0 || b == -1) return 0;
      const auto rest = static_cast<T>(a % b);
      return TruncatedUpwards(rest, b) ? static_cast<T>(rest + b) : rest;
    } else {
      const T rest = ::fmod(a, b);
      if (rest == 0) return ::copysign(T{0}, b);
      return TruncatedUpwards(rest, b) ? rest + b : rest;
    }
  }
};

// Has the dividend's sign.
struct Fmod {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    if constexpr (kIsUnsigned<T>) {
      return Remainder::Apply(a, b);
    } else if constexpr (kIsSigned<T>) {
      return b == 0 || b == -1 ? T{0} : static_cast<T>(a % b);
    } else {
      return ::fmod(a, b);
    }
  }
};

struct Hypot {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    return real_math::Hypot(a, b);
  }
};

struct Copysign {
  template <class T>
  static ARRAYD_HD T Apply(T magnitude, T sign) {
    return WithSignOf(magnitude, sign);
  }
};

struct Abs {
  template <class T>
  static ARRAYD_HD auto Apply(T x) {
    if constexpr (kIsComplex<T>) {
      return Hypot::Apply(x.re, x.im);
    } else if constexpr (kIsFloat<T>) {
      return ClearSign(x);
    } else if constexpr (kIsSigned<T>) {
      return x < 0 ? Negative::Apply(x) : x;
    } else {
      return x;
    }
  }
};

struct Sign {
  template <class T>
  static ARRAYD_HD T Apply(T x) {
    if constexpr (kIsUnsigned<T>) {
      return x > 0 ? T{1} : T{0};
    } else {
      const T otherwise = Isnan::Apply(x) ? x : T{0};
      const T unless_positive = x < 0 ? T{-1} : otherwise;
      return x > 0 ? T{1} : unless_positive;
    }
  }

  // z / |z|.
  template <class T>
  static ARRAYD_HD Complex<T> Apply(Complex<T> z) {
    const Bool re_infinite = Isinf::Apply(z.re);
    const Bool im_infinite = Isinf::Apply(z.im);
    if (re_infinite && im_infinite) return {NotANumber<T>(), NotANumber<T>()};
    if (re_infinite) return {Apply(z.re), 0};
    if (im_infinite) return {0, Apply(z.im)};
    const T length = Abs::Apply(z);
    if (length == 0) return {0, 0};
    const T scale = Isinf::Apply(length) ? T{0.5} : T{1};
    const T scaled_length = scale == 1 ? length : Hypot::Apply(z.re * scale, z.im * scale);
    return {z.re * scale / scaled_length, z.im * scale / scaled_length};
  }
};

struct Conj {
  template <class T>
  static ARRAYD_HD T Apply(T x) {
    if constexpr (kIsComplex<T>) {
      return {x.re, FlipSign(x.im)};
    } else {
      return x;
    }
  }
};

struct Real {
  template <class T>
  static ARRAYD_HD auto Apply(T x) {
    if constexpr (kIsComplex<T>) {
      return x.re;
    } else {
      return x;
    }
  }
};

struct Imag {
  template <class T>
  static ARRAYD_HD auto Apply([[maybe_unused]] T x) {
    if constexpr (kIsComplex<T>) {
      return x.im;
    } else {
      return T{0};
    }
  }
};

#define ARRAYD_ROUNDING_FUNCTOR(Functor, function) \
  struct Functor {                                 \
    template <class T>                             \
    static ARRAYD_HD T Apply(T x) {                \
      if constexpr (kIsComplex<T>) {               \
        return {Apply(x.re), Apply(x.im)};         \
      } else if constexpr (kIsFloat<T>) {          \
        return ::function(x);                      \
      } else {                                     \
        return x;                                  \
      }                                            \
    }                                              \
  };
ARRAYD_ROUNDING_FUNCTOR(Floor, floor)
ARRAYD_ROUNDING_FUNCTOR(Ceil, ceil)
ARRAYD_ROUNDING_FUNCTOR(Trunc, trunc)
ARRAYD_ROUNDING_FUNCTOR(Rint, rint)
#undef ARRAYD_ROUNDING_FUNCTOR

}  // namespace arrayd::scalar
