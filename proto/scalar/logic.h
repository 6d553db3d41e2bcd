#pragma once

#include "proto/scalar/types.h"

// Predicates, comparisons, choices and bit operations.
namespace arrayd::scalar {

struct Isnan {
  template <class T>
  static ARRAYD_HD Bool Apply([[maybe_unused]] T x) {
    if constexpr (kIsComplex<T>) {
      const Bool re = Apply(x.re);
      const Bool im = Apply(x.im);
      return re | im;
    } else if constexpr (kIsFloat<T>) {
      return x != x;  // NOLINT(misc-redundant-expression): true for NaN.
    } else {
      return false;
    }
  }
};

struct Isinf {
  template <class T>
  static ARRAYD_HD Bool Apply([[maybe_unused]] T x) {
    if constexpr (kIsComplex<T>) {
      return Apply(x.re) || Apply(x.im);
    } else if constexpr (kIsFloat<T>) {
      return ::fabs(x) == Infinity<T>();
    } else {
      return false;
    }
  }
};

struct Isfinite {
  template <class T>
  static ARRAYD_HD Bool Apply([[maybe_unused]] T x) {
    if constexpr (kIsComplex<T>) {
      return Apply(x.re) && Apply(x.im);
    } else if constexpr (kIsFloat<T>) {
      return ::fabs(x) < Infinity<T>();
    } else {
      return true;
    }
  }
};

struct Signbit {
  template <class T>
  static ARRAYD_HD Bool Apply(T x) {
    return BitCast<Word<T>>(x) >> (kBitsOf<T> - 1) != 0;
  }
};

struct Equal {
  template <class T>
  static ARRAYD_HD Bool Apply(T a, T b) {
    if constexpr (kIsComplex<T>) {
      return (a.re == b.re) & (a.im == b.im);
    } else {
      return a == b;
    }
  }
};

struct NotEqual {
  template <class T>
  static ARRAYD_HD Bool Apply(T a, T b) {
    return !Equal::Apply(a, b);
  }
};

// Complex numbers are ordered by real and then imaginary part; one with a NaN in it is unordered.
struct Less {
  template <class T>
  static ARRAYD_HD Bool Apply(T a, T b) {
    if constexpr (kIsComplex<T>) {
      return a.re == b.re ? a.im < b.im : a.re < b.re && a.im == a.im && b.im == b.im;
    } else {
      return a < b;
    }
  }
};

struct LessEqual {
  template <class T>
  static ARRAYD_HD Bool Apply(T a, T b) {
    if constexpr (kIsComplex<T>) {
      return Less::Apply(a, b) || Equal::Apply(a, b);
    } else {
      return a <= b;
    }
  }
};

struct Greater {
  template <class T>
  static ARRAYD_HD Bool Apply(T a, T b) {
    return Less::Apply(b, a);
  }
};

struct GreaterEqual {
  template <class T>
  static ARRAYD_HD Bool Apply(T a, T b) {
    return LessEqual::Apply(b, a);
  }
};

struct Where {
  template <class T>
  static ARRAYD_HD T Apply(Bool condition, T a, T b) {
    return condition ? a : b;
  }
};

// A NaN wins. Between zeros of both signs NumPy takes the second if real and the first if complex.
struct Maximum {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    if constexpr (kIsComplex<T>) {
      return Isnan::Apply(a) || GreaterEqual::Apply(a, b) ? a : b;
    } else {
      const T greater = a > b ? a : b;
      return Isnan::Apply(a) ? a : greater;
    }
  }
};

struct Minimum {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    if constexpr (kIsComplex<T>) {
      return Isnan::Apply(a) || LessEqual::Apply(a, b) ? a : b;
    } else {
      const T lesser = a < b ? a : b;
      return Isnan::Apply(a) ? a : lesser;
    }
  }
};

struct BitwiseAnd {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    return static_cast<T>(a & b);
  }
};

struct BitwiseOr {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    return static_cast<T>(a | b);
  }
};

struct BitwiseXor {
  template <class T>
  static ARRAYD_HD T Apply(T a, T b) {
    return static_cast<T>(a ^ b);
  }
};

struct BitwiseInvert {
  template <class T>
  static ARRAYD_HD T Apply(T x) {
    if constexpr (kIsBool<T>) {
      return !x;
    } else {
      return static_cast<T>(~x);
    }
  }
};

using LogicalAnd = BitwiseAnd;
using LogicalOr = BitwiseOr;
using LogicalXor = BitwiseXor;
using LogicalNot = BitwiseInvert;

// A negative count, like one of the width or more, shifts every bit out.
template <class T>
ARRAYD_HD Bool ShiftsEverythingOut(T count) {
  return static_cast<Word<T>>(count) >= static_cast<Word<T>>(kBitsOf<T>);
}

struct BitwiseLeftShift {
  template <class T>
  static ARRAYD_HD T Apply(T x, T count) {
    const auto shifted = static_cast<T>(static_cast<Word<T>>(x) << (count & (kBitsOf<T> - 1)));
    return ShiftsEverythingOut(count) ? T{0} : shifted;
  }
};

struct BitwiseRightShift {
  template <class T>
  static ARRAYD_HD T Apply(T x, T count) {
    if constexpr (kIsSigned<T>) {
      return static_cast<T>(x >> (ShiftsEverythingOut(count) ? T{kBitsOf<T> - 1} : count));
    } else {
      const auto shifted = static_cast<T>(x >> (count & (kBitsOf<T> - 1)));
      return ShiftsEverythingOut(count) ? T{0} : shifted;
    }
  }
};

}  // namespace arrayd::scalar
