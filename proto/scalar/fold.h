#pragma once

#include "proto/scalar/logic.h"
#include "proto/scalar/types.h"

// The choices of argmin and argmax. The other folds are Add, Multiply, Minimum and Maximum.
namespace arrayd::scalar {

template <class Order>
struct ArgExtreme {
  // Whether `later` replaces `best`, which came before it: the first NaN wins, or else the first
  // extreme.
  template <class T>
  static ARRAYD_HD Bool Beats(T later, T best) {
    return !Isnan::Apply(best) && (Isnan::Apply(later) || Order::Apply(later, best));
  }

  // The same for two candidates met in either order.
  template <class T, class Position>
  static ARRAYD_HD Bool Beats(T value, Position position, T best, Position best_position) {
    return position < best_position ? !Beats(best, value) : Beats(value, best);
  }
};

using ArgMin = ArgExtreme<Less>;
using ArgMax = ArgExtreme<Greater>;

}  // namespace arrayd::scalar
