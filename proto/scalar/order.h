#pragma once

#include "proto/scalar/logic.h"
#include "proto/scalar/types.h"

namespace arrayd::scalar {

// The order of NumPy's sort: NaN comes last, and 0.0 equals -0.0. Complex numbers go by their real
// part and then their imaginary part, in four groups: no NaN, an imaginary one, a real one, both.
struct SortsBefore {
  template <class T>
  static ARRAYD_HD Bool Apply(T a, T b) {
    if constexpr (kIsComplex<T>) {
      const int a_group = 2 * Isnan::Apply(a.re) + Isnan::Apply(a.im);
      const int b_group = 2 * Isnan::Apply(b.re) + Isnan::Apply(b.im);
      if (a_group != b_group) return a_group < b_group;
      return Apply(a.re, b.re) || (!Apply(b.re, a.re) && Apply(a.im, b.im));
    } else {
      return a < b || (Isnan::Apply(b) && !Isnan::Apply(a));
    }
  }
};

}  // namespace arrayd::scalar
