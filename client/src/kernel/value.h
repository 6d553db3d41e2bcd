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

// Of `op` on integers, as if nothing wrapped around. Absent if it is not known.
std::optional<Range> ExactRange(model::Op op, const Range& a, const Range& b);
// Of `op` on integers of `dtype`. A lone operand comes twice.
Range RangeAfter(model::Op op, model::DType dtype, const Range& a, const Range& b);

// The size of the narrowest float in which a number neither overflows nor underflows.
int8_t FloatBytesFor(const model::Scalar& number);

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
  int8_t float_bytes = 0;  // As a Value's.
};

// One number for each element. It never changes.
struct Value {
  bool is_integer() const { return model::IsInteger(dtype); }
  bool is_bool() const { return dtype == model::DType::kBool; }
  bool operator==(const Value& other) const {
    return variable == other.variable && HasTypeOf(other) && range == other.range;
  }
  bool HasTypeOf(const Value& other) const {
    return dtype == other.dtype && weak == other.weak && if_weak == other.if_weak &&
           float_bytes == other.float_bytes;
  }
  bool may_be_weak() const { return weak || !if_weak.empty(); }
  const Range& weak_range() const { return weak ? range : if_weak; }

  int variable = 0;
  model::DType dtype = model::DType::kBool;
  // Like a Python number, it takes its precision from a typed operand beside it. It is kept as a
  // bool, an int64, a float64 or a complex128, or if it needs that, as a uint64.
  bool weak = false;
  // For a weak float or complex number, its FloatBytesFor, or 8 if that is not known. Otherwise 0.
  int8_t float_bytes = 0;
  std::optional<model::Scalar> constant;
  Range range;     // Empty unless it is an integer or a bool.
  Range literals;  // Of the weak integer constants that it may be a copy of.
  // A typed integer or bool may have been weak on some ways here, where it would not wrap around.
  // This is its range on those. `range` includes it, so that no test is decided too early.
  Range if_weak;
};

// What inference gets for a weak number that is not known yet.
model::Scalar WeakStandIn(model::DType dtype);

// The one type for the values that reach a place by different ways. They promote as operands do,
// except that a weak integer constant, or any weak float, that might not fit widens the dtype.
class Meeting {
 public:
  void Add(const Value& value);
  // For the lack of a result of an earlier Meeting.
  void AddConflict() { has_conflict_ = true; }
  // For a loop in which a weak integer keeps growing.
  void AllowAnyWeak() { weak_range_ = weak_range_.With(Range::Of(model::DType::kInt64)); }
  // It has no variable yet. Absent if they are integers that no one dtype holds.
  std::optional<Value> Result() const;

 private:
  std::optional<model::DType> typed_;
  std::optional<model::DType> weak_;
  Range range_;
  Range literals_;
  Range weak_range_;
  int8_t float_bytes_ = 0;
  bool has_conflict_ = false;
};

}  // namespace arrayd::client::kernel
