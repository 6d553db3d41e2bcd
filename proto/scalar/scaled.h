#pragma once

#include "proto/scalar/arithmetic.h"
#include "proto/scalar/logic.h"
#include "proto/scalar/representation.h"
#include "proto/scalar/types.h"

// Products whose exponent has no bounds. A parallel product groups its factors, and a group may
// overflow or underflow where the whole product does not. T is a float or a complex number.
namespace arrayd::scalar {

// value * 2^exponent.
template <class T>
struct Scaled {
  T value;
  Int64 exponent;
};

// The magnitude of the larger part, or NaN.
template <class T>
ARRAYD_HD auto RoughSize(T x) {
  if constexpr (kIsComplex<T>) {
    return Maximum::Apply(::fabs(x.re), ::fabs(x.im));
  } else {
    return ::fabs(x);
  }
}

// A finite x, with a value that is zero or so near 1 that the product of two is a normal number.
template <class T>
ARRAYD_HD Scaled<T> NearOne(T x) {
  using Part = decltype(RoughSize(x));
  const auto biased = static_cast<Int32>(BitCast<Word<Part>>(RoughSize(x)) >> kFractionBits<Part>);
  const Int32 exponent = Minimum::Apply(biased - kHighestExponent<Part>, -kLowestExponent<Part>);
  const Part factor = PowerOfTwo<Part>(-exponent);
  if constexpr (kIsComplex<T>) {
    return {{x.re * factor, x.im * factor}, exponent};
  } else {
    return {x * factor, exponent};
  }
}

// The plain product where that is a normal number, or where a factor is not finite.
template <class T>
ARRAYD_HD Scaled<T> ScaledProduct(T a, T b) {
  using Part = decltype(RoughSize(a));
  const T plain = Multiply::Apply(a, b);
  const Part size = RoughSize(plain);
  if (size > PowerOfTwo<Part>(kLowestExponent<Part>) && size < Infinity<Part>()) return {plain, 0};
  if (!Isfinite::Apply(a) || !Isfinite::Apply(b)) return {plain, 0};
  const Scaled<T> first = NearOne(a);
  const Scaled<T> second = NearOne(b);
  return {Multiply::Apply(first.value, second.value), first.exponent + second.exponent};
}

template <class T>
ARRAYD_HD T Unscaled(Scaled<T> x) {
  const auto exponent = static_cast<decltype(RoughSize(x.value))>(x.exponent);
  if constexpr (kIsComplex<T>) {
    return {Ldexp::Apply(x.value.re, exponent), Ldexp::Apply(x.value.im, exponent)};
  } else {
    return Ldexp::Apply(x.value, exponent);
  }
}

}  // namespace arrayd::scalar
