// What the lambda of a Kernel computes with: numbers that stand for any one element.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "arrayd/dtype.h"
#include "arrayd/functions.h"
#include "arrayd/operand.h"

namespace arrayd::client {
class Trace;
}  // namespace arrayd::client

// NOLINTBEGIN(google-explicit-constructor): a number stands wherever a Value does.
namespace arrayd::kernel {

// The caller's file and line, for errors. Clang before 15 lacks std::source_location.
struct Place {
  Place(const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : file(file), line(line) {}

  const char* file;
  int line;
};

// A variable of a kernel, which exists only while the kernel's lambda runs. A copy is another
// variable. Its dtype follows from each call's operands, by NumPy's rules, and a C++ number is
// weak. It does not convert to bool, since each element has its own truth: see kernel_control.h.
class Value {
 public:
  // It must be assigned on every way to its first use.
  Value(Place place = {});
  template <Element T>
  Value(T number, Place place = {}) : Value(Scalar(number), place) {}
  Value(const Scalar& number, Place place = {});
  Value(const Value& other, Place place = {});
  Value& operator=(const Value& other) &;

  Value astype(DType dtype, Place place = {}) const;

 private:
  friend class client::Trace;

  Value(std::uint64_t trace, int slot) : trace_(trace), slot_(slot) {}

  std::uint64_t trace_;
  int slot_;
};

// An argument that is a Value or a number, and where it was written.
class Term {
 public:
  Term(const Value& value, Place place = {});
  template <Element T>
  Term(T number, Place place = {}) : Term(Value(number, place), place) {}
  Term(const Scalar& number, Place place = {}) : Term(Value(number, place), place) {}

 private:
  friend class client::Trace;

  int slot_;
  Place place_;
  // How far the trace had come.
  std::size_t statements_;
  std::size_t live_slots_;
};

// A parameter that takes an entire array, which every element may read.
class Whole {
 public:
  // There is an integer for each axis. A negative one counts from the end, and one that is out of
  // range gives the call's results an error of kind `index`.
  Value operator[](const Term& index) const { return (*this)[{index}]; }
  Value operator[](std::initializer_list<Term> indices) const;

  Value shape(int axis, Place place = {}) const;
  Value size(Place place = {}) const;

 private:
  friend class client::Trace;

  Whole(std::uint64_t trace, int slot) : trace_(trace), slot_(slot) {}

  std::uint64_t trace_;
  int slot_;
};

namespace detail {
// These take the name of a Ufunc. An operator on weak numbers alone gives a weak one.
Value Operate(std::string_view ufunc, std::initializer_list<Term> operands);
Value Apply(std::string_view ufunc, std::initializer_list<Term> operands, int result = 0);
}  // namespace detail

// As for an Array, `/` gives a float, and `%` has the sign of the divisor.
// NOLINTBEGIN(bugprone-macro-parentheses): these take operators.
#define ARRAYD_OPERATOR(symbol, ufunc)                         \
  inline Value operator symbol(const Term& a, const Term& b) { \
    return detail::Operate(#ufunc, {a, b});                    \
  }
#define ARRAYD_ARITHMETIC(symbol, ufunc) \
  ARRAYD_OPERATOR(symbol, ufunc)         \
  inline Value& operator symbol##=(Value & a, const Term & b) { return a = a symbol b; }
// NOLINTEND(bugprone-macro-parentheses)
ARRAYD_ARITHMETIC(+, add)
ARRAYD_ARITHMETIC(-, subtract)
ARRAYD_ARITHMETIC(*, multiply)
ARRAYD_ARITHMETIC(/, divide)
ARRAYD_ARITHMETIC(%, remainder)
ARRAYD_ARITHMETIC(&, bitwise_and)
ARRAYD_ARITHMETIC(|, bitwise_or)
ARRAYD_ARITHMETIC(^, bitwise_xor)
ARRAYD_ARITHMETIC(<<, bitwise_left_shift)
ARRAYD_ARITHMETIC(>>, bitwise_right_shift)
ARRAYD_OPERATOR(==, equal)
ARRAYD_OPERATOR(!=, not_equal)
ARRAYD_OPERATOR(<, less)
ARRAYD_OPERATOR(<=, less_equal)
ARRAYD_OPERATOR(>, greater)
ARRAYD_OPERATOR(>=, greater_equal)
#undef ARRAYD_ARITHMETIC
#undef ARRAYD_OPERATOR

inline Value operator-(const Term& a) { return detail::Operate("negative", {a}); }
inline Value operator~(const Term& a) { return detail::Operate("bitwise_invert", {a}); }
inline Value operator!(const Term& a) { return detail::Operate("logical_not", {a}); }
inline Value& operator++(Value& a) { return a += 1; }
inline Value& operator--(Value& a) { return a -= 1; }
inline Value operator++(Value& a, int) { return std::exchange(a, a + 1); }
inline Value operator--(Value& a, int) { return std::exchange(a, a - 1); }

// As for bools, an element computes `b` only if `a` does not settle the answer.
Value operator&&(const Term& a, const Term& b);
Value operator||(const Term& a, const Term& b);

// Every function of functions.h. `where` computes both of its choices.
#define ARRAYD_DEFINE_1(name) \
  inline Value name(const Term& a) { return detail::Apply(#name, {a}); }
#define ARRAYD_DEFINE_2(name) \
  inline Value name(const Term& a, const Term& b) { return detail::Apply(#name, {a, b}); }
#define ARRAYD_DEFINE_3(name)                                      \
  inline Value name(const Term& a, const Term& b, const Term& c) { \
    return detail::Apply(#name, {a, b, c});                        \
  }
#define ARRAYD_DEFINE(name, arity) ARRAYD_DEFINE_##arity(name)
ARRAYD_FOR_EACH_UFUNC(ARRAYD_DEFINE)
#undef ARRAYD_DEFINE
#undef ARRAYD_DEFINE_3
#undef ARRAYD_DEFINE_2
#undef ARRAYD_DEFINE_1

inline std::pair<Value, Value> modf(const Term& a) {
  return {detail::Apply("modf", {a}), detail::Apply("modf", {a}, 1)};
}
inline std::pair<Value, Value> frexp(const Term& a) {
  return {detail::Apply("frexp", {a}), detail::Apply("frexp", {a}, 1)};
}
inline std::pair<Value, Value> divmod(const Term& a, const Term& b) {
  return {floor_divide(a, b), a % b};
}

}  // namespace arrayd::kernel
// NOLINTEND(google-explicit-constructor)
