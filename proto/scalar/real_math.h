#pragma once

#include "proto/scalar/logic.h"
#include "proto/scalar/representation.h"
#include "proto/scalar/types.h"

// The real functions whose forms in CUDA's library miss exact answers, such as log2(64), 2^-10 and
// the length of (195, 28). The host's library gets them.
namespace arrayd::scalar::real_math {

#ifdef __CUDACC_RTC__

// A number with twice T's digits. `low` is far smaller than `high`.
template <class T>
struct Doubled {
  T high;
  T low;
};

template <class T>
ARRAYD_HD Doubled<T> ExactProduct(T a, T b) {
  const T high = a * b;
  return {high, ::fma(a, b, -high)};
}

// `larger` is zero, or in no lower binade than `smaller`.
template <class T>
ARRAYD_HD Doubled<T> ExactSum(T larger, T smaller) {
  const T high = larger + smaller;
  return {high, smaller - (high - larger)};
}

template <class T>
ARRAYD_HD Doubled<T> Times(Doubled<T> a, Doubled<T> b) {
  const Doubled<T> product = ExactProduct(a.high, b.high);
  return {product.high, ::fma(a.low, b.high, ::fma(a.high, b.low, product.low))};
}

// The constant high + low.
template <class T>
constexpr ARRAYD_HD Doubled<T> InTwoParts(Float64 high, Float64 low) {
  return {static_cast<T>(high), static_cast<T>(high - static_cast<T>(high) + low)};
}

// A positive, finite x with a significand between sqrt(1/2) and sqrt(2). Any other is left as it
// is.
template <class T>
ARRAYD_HD Normalized<T> AroundOne(T x) {
  if (!(x > 0 && x < Infinity<T>())) return {x, 0};
  const Normalized<T> parts = Normalize(x);
  if (parts.significand < T{1.4142135623730951}) return parts;
  return {parts.significand * T{0.5}, parts.exponent + 1};
}

template <class T>
ARRAYD_HD T Log2(T x) {
  const Normalized<T> parts = AroundOne(x);
  return parts.exponent + ::log2(parts.significand);
}

template <class T>
ARRAYD_HD T Log10(T x) {
  constexpr Doubled<T> kOfTwo = InTwoParts<T>(0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59);
  const Normalized<T> parts = AroundOne(x);
  const T exponent = parts.exponent;
  return ::fma(exponent, kOfTwo.high, ::fma(exponent, kOfTwo.low, ::log10(parts.significand)));
}

// The root of the rounded sum of squares, corrected by a step of Newton's method.
template <class T>
ARRAYD_HD T Hypot(T a, T b) {
  if (Isinf::Apply(a) || Isinf::Apply(b)) return Infinity<T>();
  if (Isnan::Apply(a) || Isnan::Apply(b)) return NotANumber<T>();
  const T larger = ::fmax(::fabs(a), ::fabs(b));
  if (larger == 0) return 0;
  constexpr Int32 kFar = kHighestExponent<T> / 3;
  const Int32 shift = larger > PowerOfTwo<T>(kFar)    ? -2 * kFar - 2
                      : larger < PowerOfTwo<T>(-kFar) ? 2 * kFar + kFar / 2
                                                      : 0;
  const T x = larger * PowerOfTwo<T>(shift);
  const T y = ::fmin(::fabs(a), ::fabs(b)) * PowerOfTwo<T>(shift);
  const T root = ::sqrt(::fma(x, x, y * y));
  const Doubled<T> whole = ExactProduct(root, root);
  const Doubled<T> part = ExactProduct(x, x);
  const T excess = ::fma(-y, y, whole.high - part.high) + (whole.low - part.low);
  return (root - excess / (2 * root)) * PowerOfTwo<T>(-shift);
}

// (2 atanh(s) - 2s - 2s^3 / 3) / s^5, by its Taylor series from the term in s^kPower on.
template <int kPower = 5, class T>
ARRAYD_HD T LogTail(T square) {
  constexpr T kCoefficient = 2.0 / kPower;
  if constexpr (kPower == (sizeof(T) == 4 ? 13 : 25)) {
    return kCoefficient;
  } else {
    return ::fma(LogTail<kPower + 2>(square), square, kCoefficient);
  }
}

// (exp(r) - 1 - r - r^2 / 2) / r^3, in the same way.
template <int kPower = 3, Int64 kFactorial = 6, class T>
ARRAYD_HD T ExpTail(T r) {
  constexpr T kCoefficient = 1.0 / kFactorial;
  if constexpr (kPower == (sizeof(T) == 4 ? 8 : 14)) {
    return kCoefficient;
  } else {
    return ::fma(ExpTail<kPower + 1, kFactorial*(kPower + 1)>(r), r, kCoefficient);
  }
}

template <class T>
constexpr ARRAYD_HD Doubled<T> Ln2() {
  return InTwoParts<T>(0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56);
}

// log(1 + f) is 2 atanh(s), for s = f / (2 + f).
template <class T>
ARRAYD_HD Doubled<T> LongLog(T x) {
  const Normalized<T> parts = AroundOne(x);
  const T f = parts.significand - 1;
  const Doubled<T> divisor = ExactSum(T{2}, f);
  const T inverse = 1 / divisor.high;
  const T rough = f * inverse;
  const Doubled<T> s = {rough,
                        ::fma(-rough, divisor.low, ::fma(-rough, divisor.high, f)) * inverse};
  const Doubled<T> square = Times(s, s);
  constexpr Doubled<T> kTwoThirds = InTwoParts<T>(0x1.5555555555555p-1, 0x1.5555555555555p-55);
  Doubled<T> series = ExactSum(kTwoThirds.high, square.high * LogTail(square.high));
  series.low += kTwoThirds.low;
  const Doubled<T> tail = Times(Times(square, s), series);
  const Doubled<T> of_factor = ExactSum(2 * s.high, tail.high);
  const Doubled<T> whole = Times({static_cast<T>(parts.exponent), 0}, Ln2<T>());
  const Doubled<T> sum = ExactSum(whole.high, of_factor.high);
  return {sum.high, sum.low + whole.low + (of_factor.low + ::fma(T{2}, s.low, tail.low))};
}

// Only the last sum's rounding counts, so a result that T can hold is exact.
template <class T>
ARRAYD_HD T ExpOfLong(Doubled<T> x) {
  const T binades = ::rint(x.high * T{1.4426950408889634});
  const T r = ::fma(-binades, Ln2<T>().high, x.high);
  const T r_low = ::fma(-binades, Ln2<T>().low, x.low);
  const Doubled<T> square = ExactProduct(r, r);
  const Doubled<T> linear = ExactSum(T{1}, r);
  const Doubled<T> head = ExactSum(linear.high, square.high * T{0.5});
  const T tail =
      ::fma(square.high * r, ExpTail(r), ::fma(square.low, T{0.5}, linear.low + head.low));
  return Ldexp::Apply(head.high + ::fma(r_low, head.high + tail, tail), binades);
}

template <class T>
ARRAYD_HD T PowerOfMagnitude(T size, T y) {
  if (size == 1) return 1;
  const T beyond_range = (size > 1) == (y > 0) ? Infinity<T>() : T{0};
  if (size == 0 || Isinf::Apply(size)) return beyond_range;
  const Doubled<T> logarithm = Times({y, 0}, LongLog(size));
  return ::fabs(logarithm.high) < kHighestExponent<T> ? ExpOfLong(logarithm) : beyond_range;
}

template <class T>
ARRAYD_HD T Pow(T x, T y) {
  if (x == 1 || y == 0) return 1;
  const Bool whole = ::rint(y) == y;
  if (Isnan::Apply(x) || Isnan::Apply(y) || (x < 0 && Isfinite::Apply(x) && !whole)) {
    return NotANumber<T>();
  }
  const Bool odd = whole && ::rint(y * T{0.5}) != y * T{0.5};
  const T magnitude = PowerOfMagnitude(::fabs(x), y);
  return odd ? ::copysign(magnitude, x) : magnitude;
}

#else

template <class T>
ARRAYD_HD T Log2(T x) {
  return ::log2(x);
}

template <class T>
ARRAYD_HD T Log10(T x) {
  return ::log10(x);
}

template <class T>
ARRAYD_HD T Hypot(T a, T b) {
  return ::hypot(a, b);
}

template <class T>
ARRAYD_HD T Pow(T x, T y) {
  return ::pow(x, y);
}

#endif

}  // namespace arrayd::scalar::real_math
