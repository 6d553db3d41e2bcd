#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>

#include "proto/model/op_table.h"
#include "proto/model/scalar.h"

// What is known about the numbers of a user's kernel while it is built.
namespace arrayd::client::kernel {

// Bounds of an integer or a bool, both included. A long double holds every 64-bit integer.
struct Range {
  static Range Of(model::DType dtype);

  bool empty() const { return low > high; }
  bool Within(const Range& other) const {
    return empty() || (low >= other.low && high <= other.high);
  }
  Range With(const Range& other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  bool operator==(const Range&) const = default;

  long double low = 1;
  long double high = 0;
};

// Of `op` on integers of `dtype`. A lone operand comes twice.
Range RangeAfter(model::Op op, model::DType dtype, const Range& a, const Range& b);

// All that a kernel's code depends on in one argument. Calls that agree in these share the code.
struct ArgumentType {
  static ArgumentType Of(const model::Scalar& number);

  Range range() const;
  auto operator<=>(const ArgumentType&) const = default;

  model::DType dtype = model::DType::kBool;
  uint8_t rank = 0;
  bool weak = false;
  // For a weak integer, how many bits hold it, rounded up. Negative if the integer is.
  int8_t bits = 0;
};

// One number for each element. It never changes.
struct Value {
  bool is_integer() const { return model::IsInteger(dtype); }
  bool is_bool() const { return dtype == model::DType::kBool; }
  bool operator==(const Value& other) const {
    return variable == other.variable && weak == other.weak && range == other.range;
  }

  int variable = 0;
  model::DType dtype = model::DType::kBool;
  // Like a Python number, it takes its precision from a typed operand beside it. It is kept as a
  // bool, an int64, a float64 or a complex128, or if it needs that, as a uint64.
  bool weak = false;
  std::optional<model::Scalar> constant;
  Range range;     // Empty unless it is an integer or a bool.
  Range literals;  // Of the weak integer constants that it may be a copy of.
};

// What inference gets for a weak number that is not known yet.
model::Scalar WeakStandIn(model::DType dtype);

// The one type for the values that reach a place by different ways. They promote as operands do,
// except that a weak constant which would not fit widens the dtype.
class Meeting {
 public:
  void Add(const Value& value);
  // For the lack of a result of an earlier Meeting.
  void AddConflict() { has_conflict_ = true; }
  // It has no variable yet. Absent if they are integers that no one dtype holds.
  std::optional<Value> Result() const;

 private:
  std::optional<model::DType> typed_;
  std::optional<model::DType> weak_;
  Range range_;
  Range literals_;
  bool has_conflict_ = false;
};

}  // namespace arrayd::client::kernel
