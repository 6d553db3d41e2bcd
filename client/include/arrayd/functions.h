// Elementwise functions. Each is the NumPy function of its name: operands broadcast and promote,
// and at least one of them, or `out`, must be an array.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "arrayd/array.h"
#include "arrayd/operand.h"

namespace arrayd {

// An elementwise function chosen at run time: `Ufunc("add")({x, 1})` is `add(x, 1)`.
class Ufunc {
 public:
  // Throws if no function has that name.
  explicit Ufunc(std::string_view name);
  static std::vector<Ufunc> all();

  std::string_view name() const;
  int arity() const;

  Array operator()(std::span<const Operand> operands) const;
  Array operator()(std::initializer_list<Operand> operands) const {
    return (*this)(std::span(operands.begin(), operands.size()));
  }

  // Writes to `out`, which may overlap the operands, and returns it.
  Array operator()(std::span<const Operand> operands, const Array& out) const;
  Array operator()(std::initializer_list<Operand> operands, const Array& out) const {
    return (*this)(std::span(operands.begin(), operands.size()), out);
  }

 private:
  int row_;
};

// The name and the number of operands of each function. `X(add, 2)` stands for
//
//   Array add(const Operand& a, const Operand& b);
//   Array add(const Operand& a, const Operand& b, const Array& out);
//
// clang-format off
#define ARRAYD_FOR_EACH_UFUNC(X)                                                                  \
  X(add, 2) X(subtract, 2) X(multiply, 2) X(divide, 2) X(floor_divide, 2) X(remainder, 2)         \
  X(pow, 2) X(maximum, 2) X(minimum, 2) X(atan2, 2) X(hypot, 2) X(copysign, 2) X(equal, 2)        \
  X(not_equal, 2) X(less, 2) X(less_equal, 2) X(greater, 2) X(greater_equal, 2)                   \
  X(logical_and, 2) X(logical_or, 2) X(logical_xor, 2) X(logical_not, 1) X(bitwise_and, 2)        \
  X(bitwise_or, 2) X(bitwise_xor, 2) X(bitwise_invert, 1) X(bitwise_left_shift, 2)                \
  X(bitwise_right_shift, 2) X(where, 3) X(negative, 1) X(abs, 1) X(sign, 1) X(conj, 1)            \
  X(real, 1) X(imag, 1) X(floor, 1) X(ceil, 1) X(trunc, 1) X(rint, 1) X(isnan, 1) X(isinf, 1)     \
  X(isfinite, 1) X(signbit, 1) X(sqrt, 1) X(exp, 1) X(expm1, 1) X(log, 1) X(log1p, 1) X(log2, 1)  \
  X(log10, 1) X(sin, 1) X(cos, 1) X(tan, 1) X(asin, 1) X(acos, 1) X(atan, 1) X(sinh, 1)           \
  X(cosh, 1) X(tanh, 1) X(asinh, 1) X(acosh, 1) X(atanh, 1)
// clang-format on

#define ARRAYD_PARAMETERS_1 const Operand& a
#define ARRAYD_PARAMETERS_2 const Operand &a, const Operand &b
#define ARRAYD_PARAMETERS_3 const Operand &a, const Operand &b, const Operand &c
#define ARRAYD_ARGUMENTS_1 a
#define ARRAYD_ARGUMENTS_2 a, b
#define ARRAYD_ARGUMENTS_3 a, b, c
#define ARRAYD_DEFINE_UFUNC(name, arity)                           \
  inline Array name(ARRAYD_PARAMETERS_##arity) {                   \
    static const Ufunc ufunc(#name);                               \
    return ufunc({ARRAYD_ARGUMENTS_##arity});                      \
  }                                                                \
  inline Array name(ARRAYD_PARAMETERS_##arity, const Array& out) { \
    static const Ufunc ufunc(#name);                               \
    return ufunc({ARRAYD_ARGUMENTS_##arity}, out);                 \
  }
ARRAYD_FOR_EACH_UFUNC(ARRAYD_DEFINE_UFUNC)
#undef ARRAYD_DEFINE_UFUNC
#undef ARRAYD_ARGUMENTS_3
#undef ARRAYD_ARGUMENTS_2
#undef ARRAYD_ARGUMENTS_1
#undef ARRAYD_PARAMETERS_3
#undef ARRAYD_PARAMETERS_2
#undef ARRAYD_PARAMETERS_1

}  // namespace arrayd
