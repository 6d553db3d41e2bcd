#pragma once

#include <concepts>
#include <type_traits>

#include "arrayd/dtype.h"
#include "client/src/kernel/arithmetic.h"

namespace arrayd::client::kernel {

// A number of a kernel with the spellings of an Array, so that one formula serves both.
class Traced {
 public:
  Traced() = default;
  Traced(Arithmetic& arithmetic, const Value& value) : arithmetic_(&arithmetic), value_(value) {}

  const Value& value() const { return value_; }
  DType dtype() const { return static_cast<DType>(value_.dtype); }
  Traced astype(DType dtype) const {
    return {*arithmetic_, arithmetic_->Cast(value_, static_cast<model::DType>(dtype))};
  }
  Traced operator+() const { return *this; }
  Traced operator-() const { return Apply(model::Op::kNegative, *this); }

  // The others are C++ numbers, which are weak.
  template <class... Operands>
  static Traced Apply(model::Op op, const Operands&... operands) {
    Arithmetic* arithmetic = nullptr;
    ((arithmetic = arithmetic != nullptr ? arithmetic : Home(operands)), ...);
    return {*arithmetic, arithmetic->Apply(op, {ValueOf(*arithmetic, operands)...})};
  }

  friend Traced MapParts(const Traced& a, const auto& function) {
    if (KindOf(a.value_.dtype) != model::Kind::kComplex) return function(a);
    const Traced real = function(Apply(model::Op::kReal, a));
    const Traced imaginary = function(Apply(model::Op::kImag, a));
    return {*a.arithmetic_, a.arithmetic_->Complex(real.value_, imaginary.value_)};
  }

 private:
  static Arithmetic* Home(const Traced& traced) { return traced.arithmetic_; }
  static Arithmetic* Home(double /*number*/) { return nullptr; }
  static Value ValueOf(Arithmetic& /*in*/, const Traced& traced) { return traced.value_; }
  static Value ValueOf(Arithmetic& in, int number) { return in.Constant({int64_t{number}}); }
  static Value ValueOf(Arithmetic& in, double number) { return in.Constant({number}); }

  Arithmetic* arithmetic_ = nullptr;
  Value value_;
};

template <class... Operands>
concept SomeAreTraced = (std::same_as<Operands, Traced> || ...) &&
                        ((std::same_as<Operands, Traced> || std::is_arithmetic_v<Operands>) && ...);

#define ARRAYD_TRACED_OPERATOR(symbol, Functor)        \
  template <class A, class B>                          \
    requires SomeAreTraced<A, B>                       \
  Traced operator symbol(const A& a, const B& b) {     \
    return Traced::Apply(model::Op::k##Functor, a, b); \
  }
#define ARRAYD_TRACED_FUNCTION(name, Functor)                 \
  template <class... Operands>                                \
    requires SomeAreTraced<Operands...>                       \
  Traced name(const Operands&... operands) {                  \
    return Traced::Apply(model::Op::k##Functor, operands...); \
  }

// Those that the formulas use.
// clang-format off
ARRAYD_TRACED_OPERATOR(+, Add)            ARRAYD_TRACED_OPERATOR(-, Subtract)
ARRAYD_TRACED_OPERATOR(*, Multiply)       ARRAYD_TRACED_OPERATOR(/, Divide)
ARRAYD_TRACED_OPERATOR(%, Remainder)      ARRAYD_TRACED_OPERATOR(|, BitwiseOr)
ARRAYD_TRACED_OPERATOR(==, Equal)         ARRAYD_TRACED_OPERATOR(<=, LessEqual)
ARRAYD_TRACED_OPERATOR(>=, GreaterEqual)
ARRAYD_TRACED_FUNCTION(abs, Abs)          ARRAYD_TRACED_FUNCTION(copysign, Copysign)
ARRAYD_TRACED_FUNCTION(exp, Exp)          ARRAYD_TRACED_FUNCTION(floor_divide, FloorDivide)
ARRAYD_TRACED_FUNCTION(isinf, Isinf)      ARRAYD_TRACED_FUNCTION(isfinite, Isfinite)
ARRAYD_TRACED_FUNCTION(isnan, Isnan)      ARRAYD_TRACED_FUNCTION(ldexp, Ldexp)
ARRAYD_TRACED_FUNCTION(log1p, Log1p)      ARRAYD_TRACED_FUNCTION(maximum, Maximum)
ARRAYD_TRACED_FUNCTION(minimum, Minimum)  ARRAYD_TRACED_FUNCTION(pow, Pow)
ARRAYD_TRACED_FUNCTION(rint, Rint)        ARRAYD_TRACED_FUNCTION(sign, Sign)
ARRAYD_TRACED_FUNCTION(trunc, Trunc)      ARRAYD_TRACED_FUNCTION(where, Where)
// clang-format on
#undef ARRAYD_TRACED_FUNCTION
#undef ARRAYD_TRACED_OPERATOR

}  // namespace arrayd::client::kernel
