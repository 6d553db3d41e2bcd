#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "arrayd/arrayd.h"
#include "tests/reference/elementwise.h"

namespace arrayd::ops {

DType Public(model::DType dtype);

Array Upload(const Session& session, const reference::Array& values, Order order = Order::c);
std::vector<std::byte> BytesOf(const Array& array);

// Reads `actual`. Empty if its dtype, shape and values are right.
std::string Compare(const Array& actual, const reference::Array& expected,
                    const std::vector<reference::Array>& inputs = {});

// The kind of Error that `call` throws, if any.
std::optional<ErrorKind> ErrorOf(const std::function<void()>& call);

// An array in the daemon, and the same array in the reference.
struct Twin {
  static Twin Dense(const Session& session, const reference::Array& values);
  // A view with gaps, whose axes are nested and run backwards.
  static Twin Strided(const Session& session, const reference::Array& values);

  Twin Slice(int axis, int64_t first, int64_t count, int64_t step = 1) const;
  Twin Transpose() const { return {actual.transpose(), expected.Transpose()}; }
  Twin BroadcastTo(const reference::Shape& shape) const {
    return {actual.broadcast_to(shape), expected.BroadcastTo(shape)};
  }

  std::string Compare() const { return ops::Compare(actual, expected); }

  Array actual;
  reference::Array expected;
};

// The counterpart of reference::Array::Slice.
Array Sliced(const Array& array, int axis, int64_t first, int64_t count, int64_t step);

// An operand of an elementwise function, on both sides.
class Input {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): arrays stand in lists of inputs.
  Input(const Twin& twin) : array_(twin.actual), expected_{twin.expected} {}
  static Input Typed(const reference::Value& value);
  // `value` is a bool, or has the widest dtype of its kind.
  static Input Weak(const reference::Value& value);

  Operand actual() const { return scalar_ ? Operand(*scalar_) : Operand(array_); }
  const reference::Operand& expected() const { return expected_; }
  std::string Describe() const;

 private:
  Input(const Scalar& scalar, reference::Operand expected)
      : scalar_(scalar), expected_(std::move(expected)) {}

  Array array_;
  std::optional<Scalar> scalar_;
  reference::Operand expected_;
};

// Calls the function on both sides, writing to `out` if there is one. Empty if the results agree,
// or both sides raise the same kind of error.
std::string CheckFunction(model::Op op, const std::vector<Input>& inputs,
                          const std::optional<Twin>& out = {});

}  // namespace arrayd::ops
