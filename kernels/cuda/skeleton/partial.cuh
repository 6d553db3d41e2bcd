#pragma once

// How folds combine. Nothing is ever combined with an identity, because some folds have none: a
// complex product with 1 turns infinity into NaN.
//
// Lift makes a Partial of the value at a position, and leaves alone one made by an earlier pass.
namespace arrayd::kernels::cuda {

template <class Functor, class T>
struct FoldBy {
  using Partial = T;
  static ARRAYD_HD T Lift(T value, Count) { return value; }
  static ARRAYD_HD T Combine(T a, T b) { return Functor::Apply(a, b); }
  static ARRAYD_HD T Finish(T partial) { return partial; }
};

// NumPy's sum starts from +0, so that of negative zeros is positive.
template <class T>
struct Sum : FoldBy<Add, T> {
  static ARRAYD_HD T Finish(T partial) { return Add::Apply(T{}, partial); }
};

template <class T>
struct Product : FoldBy<Multiply, T> {};

template <class T>
  requires(kIsFloat<T> || kIsComplex<T>)
struct Product<T> {
  using Partial = Scaled<T>;
  static ARRAYD_HD Partial Lift(T value, Count) { return {value, 0}; }
  static ARRAYD_HD Partial Lift(Partial partial, Count) { return partial; }
  static ARRAYD_HD Partial Combine(Partial a, Partial b) {
    const Partial product = ScaledProduct(a.value, b.value);
    return {product.value, product.exponent + a.exponent + b.exponent};
  }
  static ARRAYD_HD T Finish(Partial partial) {
    return partial.exponent == 0 ? partial.value : Unscaled(partial);
  }
};

template <class Extreme, class T>
struct FindBy {
  struct Partial {
    T value;
    Int64 position;
  };
  static ARRAYD_HD Partial Lift(T value, Count position) { return {value, Int64(position)}; }
  static ARRAYD_HD Partial Lift(Partial partial, Count) { return partial; }
  static ARRAYD_HD Partial Combine(Partial a, Partial b) {
    const bool replaces = Extreme::Beats(b.value, b.position, a.value, a.position);
    return {replaces ? b.value : a.value, replaces ? b.position : a.position};
  }
  static ARRAYD_HD Int64 Finish(Partial partial) { return partial.position; }
};

// The value that the thread `distance` further on holds. The whole warp calls this.
template <class T>
ARRAYD_HD T FromLaterThread(T value, UInt32 distance) {
  if constexpr (kIsComplex<T>) {
    return {FromLaterThread(value.re, distance), FromLaterThread(value.im, distance)};
  } else if constexpr (requires { value.position; }) {
    return {FromLaterThread(value.value, distance), FromLaterThread(value.position, distance)};
  } else if constexpr (requires { value.exponent; }) {
    return {FromLaterThread(value.value, distance), FromLaterThread(value.exponent, distance)};
  } else if constexpr (sizeof(T) < 4) {
    return T(__shfl_down_sync(~0U, Int32(value), distance));
  } else {
    return __shfl_down_sync(~0U, value, distance);
  }
}

}  // namespace arrayd::kernels::cuda
