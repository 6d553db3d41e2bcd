#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/src/kernel/code.h"
#include "client/src/kernel/value.h"

namespace arrayd::client::kernel {

// A parameter that is passed entire, to be indexed.
struct Whole {
  int parameter = 0;
  int rank = 0;
};

// The expressions of a kernel, typed as NumPy 2 types those of scalars. It computes what it can at
// once, and nothing twice. Whatever NumPy would refuse is thrown as an arrayd::Error.
class Arithmetic {
 public:
  using Values = std::span<const Value>;

  // Names what follows in the errors of a run, as by its file and line.
  void At(std::string place) { place_ = std::move(place); }

  // Each of these adds a parameter, which takes the next operand of a call.
  Value AddParameter(const ArgumentType& type);
  Whole AddWhole(const ArgumentType& type);

  Value Constant(const model::Scalar& number);
  // Weak.
  Value Extent(const Whole& array, int axis);
  // There is an integer for each axis.
  Value Gather(const Whole& array, Values indices);

  // As NumPy's function, whose result is never weak.
  Value Apply(model::Op op, Values operands);
  Value Apply(model::Op op, std::initializer_list<Value> operands) {
    return Apply(op, Values(operands.begin(), operands.size()));
  }
  // As Python's operator: the same, except that weak operands alone give a weak result, and that
  // the element fails if such an integer would wrap around.
  Value Operate(model::Op op, Values operands);
  Value Operate(model::Op op, std::initializer_list<Value> operands) {
    return Operate(op, Values(operands.begin(), operands.size()));
  }
  // The results of the Ufunc of that name, which may be one that the client composes.
  std::vector<Value> Call(std::string_view ufunc, Values operands);

  // As `numpy.int8(value)`: a weak integer must fit, and anything else converts as by `astype`.
  Value Cast(const Value& value, model::DType dtype);
  // As Python's `bool`, `int`, `float` or `complex`, by the kind of `dtype`.
  Value Weaken(const Value& value, model::DType dtype);
  // The complex number with exactly these parts, which are floats of one dtype.
  Value Complex(const Value& real, const Value& imaginary);
  // `a if condition else b`, typed as a Meeting of the two.
  Value Choose(const Value& condition, const Value& a, const Value& b);

 protected:
  explicit Arithmetic(std::string_view name) : code_(name), place_(name) {}

  Code& code() { return code_; }
  int Label(std::string_view message = {});
  // Whether Cast has to look at the value when the kernel runs.
  static bool MayNotFit(const Value& value, model::DType dtype);
  // What Cast does to `value`, without a target. A constant is converted at once.
  Step Conversion(const Value& value, model::DType dtype);
  // Absent where the Meeting has no result.
  std::optional<Value> TryChoose(const Value& condition, const Value& a, const Value& b);
  void FailIf(const Value& condition, std::string_view message);
  int NewScope() { return ++scopes_made_; }

 private:
  // The operands have the dtype that the op computes in.
  Value Emit(model::Op op, Values operands);
  Value OperateOnEither(model::Op op, Values operands);
  // `result`, or else a copy that fails with the message if `op` has wrapped around.
  Value Unwrapped(model::Op op, Values operands, const Value& result, std::string_view message);
  Value CompareAcrossSigns(model::Op op, const Value& a, const Value& b);
  Value Power(const Value& base, const Value& exponent);
  Value Number(int64_t number, model::DType dtype) { return Constant({number, dtype}); }

  Code code_;
  std::string place_;
  int scopes_made_ = 0;
};

// The error for integers that a Meeting finds no dtype for.
[[noreturn]] void RefuseMixedSigns(std::string_view what);

}  // namespace arrayd::client::kernel
