#pragma once

#include "proto/scalar/logic.h"
#include "proto/scalar/real_math.h"
#include "proto/scalar/types.h"

// The elementary functions of a complex number, with the branch cuts, signed zeros and special
// values of C99's annex G. T is always Float64: they are templates so that NVRTC reads only those
// that a kernel uses.
namespace arrayd::scalar::complex_math {

inline constexpr Float64 kHalfPi = 1.57079632679489661923;
inline constexpr Float64 kLn2 = 0.69314718055994530942;
inline constexpr Float64 kLn10 = 2.30258509299404568402;
// Squares of numbers between these two neither overflow nor underflow.
inline constexpr Float64 kTiny = 1e-150;
inline constexpr Float64 kHuge = 1e150;
// The exponential of this is finite.
inline constexpr Float64 kSafeExponent = 700;

template <class T>
ARRAYD_HD Complex<T> TimesI(Complex<T> z) {
  return {-z.im, z.re};
}

template <class T>
ARRAYD_HD Complex<T> OverI(Complex<T> z) {
  return {z.im, -z.re};
}

template <class T>
ARRAYD_HD T LargerPart(Complex<T> z) {
  return ::fmax(::fabs(z.re), ::fabs(z.im));
}

// (re, im) * weight * exp(x), finite whenever the product is.
template <class T>
ARRAYD_HD Complex<T> TimesExp(T re, T im, T weight, T x) {
  for (int part = 0; part < 2 && x > kSafeExponent; ++part) {
    const T factor = weight * ::exp(kSafeExponent);
    re *= factor;
    im *= factor;
    weight = 1;
    x -= kSafeExponent;
  }
  const T factor = weight * ::exp(x);
  return {re * factor, im * factor};
}

template <class T>
ARRAYD_HD_LONG Complex<T> Sqrt(Complex<T> z) {
  if (Isinf::Apply(z.im)) return {Infinity<T>(), z.im};
  if (z.re == 0 && z.im == 0) return {0, z.im};
  const T larger = LargerPart(z);
  const T scale = larger > kHuge ? 0x1p-32 : larger < kTiny ? 0x1p32 : 1;
  const T x = ::fabs(z.re) * scale * scale;
  const T major = ::sqrt((x + real_math::Hypot(x, z.im * scale * scale)) / 2) / scale;
  const T minor = ::fabs(z.im) / (2 * major);
  if (z.re >= 0) return {major, ::copysign(minor, z.im)};
  return {minor, ::copysign(major, z.im)};
}

template <class T>
ARRAYD_HD_LONG Complex<T> Exp(Complex<T> z) {
  if (z.im == 0) return {::exp(z.re), z.im};
  if (Isinf::Apply(z.re) && !Isfinite::Apply(z.im)) {
    if (z.re > 0) return {z.re, NotANumber<T>()};
    return {0, ::copysign(T{0}, z.im)};
  }
  return TimesExp(::cos(z.im), ::sin(z.im), T{1}, z.re);
}

// C99 has no such function, and its special values in NumPy are those of this formula.
template <class T>
ARRAYD_HD_LONG Complex<T> Expm1(Complex<T> z) {
  if (z.re > kSafeExponent && z.im != 0 && Isfinite::Apply(z)) return Exp(z);
  const T half_sine = ::sin(z.im / 2);
  return {::expm1(z.re) * ::cos(z.im) - 2 * half_sine * half_sine, ::exp(z.re) * ::sin(z.im)};
}

// log |z|.
template <class T>
ARRAYD_HD_LONG T LogOfLength(Complex<T> z) {
  const T larger = LargerPart(z);
  if (larger > 1e300) return ::log(::hypot(z.re / 2, z.im / 2)) + kLn2;
  if (larger < 1e-300) return ::log(::hypot(z.re * 0x1p64, z.im * 0x1p64)) - 64 * kLn2;
  const T length = ::hypot(z.re, z.im);
  if (!(length > 0.75 && length < 1.25)) return ::log(length);
  // |z|^2 - 1 cancels near the unit circle, so the rounding errors of the squares are added back.
  const T smaller = ::fmin(::fabs(z.re), ::fabs(z.im));
  const T high = larger * larger;
  const T low = smaller * smaller;
  const T errors = ::fma(larger, larger, -high) + ::fma(smaller, smaller, -low);
  return ::log1p((high < 0.5 ? (high - 0.5) + (low - 0.5) : (high - 1) + low) + errors) / 2;
}

template <class T>
ARRAYD_HD_LONG Complex<T> Log(Complex<T> z) {
  return {LogOfLength(z), ::atan2(z.im, z.re)};
}

template <class T>
ARRAYD_HD Complex<T> Log1p(Complex<T> z) {
  if (!(LargerPart(z) < 0.5)) return Log(Complex<T>{1 + z.re, z.im});
  const T excess = ::fma(z.im, z.im, ::fma(z.re, z.re, 2 * z.re));
  return {::log1p(excess) / 2, ::atan2(z.im, 1 + z.re)};
}

// On an axis, the real function has the exact answers that a quotient of logarithms misses.
template <class T>
ARRAYD_HD Bool IsOnAxis(Complex<T> z) {
  return (z.re == 0 || z.im == 0) && !Isnan::Apply(z);
}

template <class T>
ARRAYD_HD Complex<T> Log2(Complex<T> z) {
  const Complex<T> natural = Log(z);
  return {IsOnAxis(z) ? real_math::Log2(LargerPart(z)) : natural.re / kLn2, natural.im / kLn2};
}

template <class T>
ARRAYD_HD Complex<T> Log10(Complex<T> z) {
  const Complex<T> natural = Log(z);
  return {IsOnAxis(z) ? real_math::Log10(LargerPart(z)) : natural.re / kLn10, natural.im / kLn10};
}

template <class T>
ARRAYD_HD_LONG Complex<T> Sinh(Complex<T> z) {
  if (z.im == 0) return {::sinh(z.re), z.im};
  if (!Isfinite::Apply(z.im) && (z.re == 0 || Isinf::Apply(z.re))) return {z.re, NotANumber<T>()};
  const T cosine = ::cos(z.im);
  const T sine = ::sin(z.im);
  if (::fabs(z.re) > kSafeExponent) {
    return TimesExp(z.re < 0 ? -cosine : cosine, sine, T{0.5}, ::fabs(z.re));
  }
  return {::sinh(z.re) * cosine, ::cosh(z.re) * sine};
}

template <class T>
ARRAYD_HD_LONG Complex<T> Cosh(Complex<T> z) {
  if (z.im == 0) return {::cosh(z.re), ::copysign(T{0}, z.re) * z.im};
  if (!Isfinite::Apply(z.im)) {
    if (z.re == 0) return {NotANumber<T>(), 0};
    if (Isinf::Apply(z.re)) return {Infinity<T>(), NotANumber<T>()};
  }
  const T cosine = ::cos(z.im);
  const T sine = ::sin(z.im);
  if (::fabs(z.re) > kSafeExponent) {
    return TimesExp(cosine, z.re < 0 ? -sine : sine, T{0.5}, ::fabs(z.re));
  }
  return {::cosh(z.re) * cosine, ::sinh(z.re) * sine};
}

template <class T>
ARRAYD_HD_LONG Complex<T> Tanh(Complex<T> z) {
  if (z.im == 0) return {::tanh(z.re), z.im};
  if (Isinf::Apply(z.re)) return {::copysign(T{1}, z.re), ::copysign(T{0}, z.im)};
  if (!Isfinite::Apply(z.im)) return {z.re == 0 ? z.re : NotANumber<T>(), NotANumber<T>()};
  constexpr T kRealPartIsOne = 22;
  if (::fabs(z.re) > kRealPartIsOne) {
    return {::copysign(T{1}, z.re), 4 * ::sin(z.im) * ::cos(z.im) * ::exp(-2 * ::fabs(z.re))};
  }
  const T tangent = ::tan(z.im);
  const T sine = ::sinh(z.re);
  const T weighted = (1 + tangent * tangent) * sine;
  const T divisor = 1 + weighted * sine;
  return {weighted * ::sqrt(1 + sine * sine) / divisor, tangent / divisor};
}

// What Asin and Acos share: the sine and cosine of the real part, both times one positive factor,
// and the size of the imaginary part. From sqrt(1 - z) and sqrt(1 + z), as Kahan advises.
template <class T>
struct InverseSine {
  T sine;
  T cosine;
  T height;
};

template <class T>
ARRAYD_HD_LONG InverseSine<T> SolveSine(Complex<T> z) {
  if (LargerPart(z) > kHuge) return {z.re, ::fabs(z.im), LogOfLength(z) + kLn2};
  if (z.re == 0) return {z.re, 1, ::asinh(::fabs(z.im))};
  const Complex<T> below = Sqrt(Complex<T>{1 - z.re, ::fabs(z.im)});
  const Complex<T> above = Sqrt(Complex<T>{1 + z.re, ::fabs(z.im)});
  return {z.re, below.re * above.re + below.im * above.im,
          ::asinh(below.re * above.im + below.im * above.re)};
}

template <class T>
ARRAYD_HD Complex<T> Asin(Complex<T> z) {
  const InverseSine<T> parts = SolveSine(z);
  return {::atan2(parts.sine, parts.cosine), ::copysign(parts.height, z.im)};
}

template <class T>
ARRAYD_HD Complex<T> Acos(Complex<T> z) {
  const InverseSine<T> parts = SolveSine(z);
  return {::atan2(parts.cosine, parts.sine), ::copysign(parts.height, -z.im)};
}

template <class T>
ARRAYD_HD Complex<T> Acosh(Complex<T> z) {
  const Complex<T> angle = Acos(z);
  return {::fabs(angle.im), ::copysign(angle.re, z.im)};
}

template <class T>
ARRAYD_HD_LONG Complex<T> Atanh(Complex<T> z) {
  if (z.re == 0) return {z.re, ::atan(z.im)};
  const T x = ::fabs(z.re);
  const T y = ::fabs(z.im);
  T re;
  T im;
  if (LargerPart(z) > kHuge) {
    const T half_length = ::hypot(x / 2, y / 2);
    re = Isinf::Apply(z) ? 0 : x / 4 / half_length / half_length;
    im = Isnan::Apply(z) && !Isinf::Apply(y) ? NotANumber<T>() : kHalfPi;
  } else if (x == 1 && y < kTiny) {
    re = (kLn2 - ::log(y)) / 2;
    im = y == 0 ? 0 : kHalfPi / 2;
  } else {
    re = ::log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
    im = ::atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2;
  }
  return {::copysign(re, z.re), ::copysign(im, z.im)};
}

template <class T>
ARRAYD_HD Complex<T> Sin(Complex<T> z) {
  return OverI(Sinh(TimesI(z)));
}

template <class T>
ARRAYD_HD Complex<T> Cos(Complex<T> z) {
  return Cosh(TimesI(z));
}

template <class T>
ARRAYD_HD Complex<T> Tan(Complex<T> z) {
  return OverI(Tanh(TimesI(z)));
}

template <class T>
ARRAYD_HD Complex<T> Atan(Complex<T> z) {
  return OverI(Atanh(TimesI(z)));
}

template <class T>
ARRAYD_HD Complex<T> Asinh(Complex<T> z) {
  return OverI(Asin(TimesI(z)));
}

}  // namespace arrayd::scalar::complex_math
