#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>

#include "absl/numeric/int128.h"
#include "proto/model/error.h"
#include "proto/model/infer.h"

namespace arrayd::model {
namespace {

using Complex = std::complex<double>;

// The value of a bool or an integer.
std::optional<absl::int128> AsInteger(const Scalar& scalar) {
  if (const auto* value = std::get_if<int64_t>(&scalar.value)) return *value;
  if (const auto* value = std::get_if<uint64_t>(&scalar.value)) return *value;
  if (const auto* value = std::get_if<bool>(&scalar.value)) return *value ? 1 : 0;
  return std::nullopt;
}

Complex AsComplex(const Scalar& scalar) {
  if (const auto* value = std::get_if<Complex>(&scalar.value)) return *value;
  if (const auto* value = std::get_if<double>(&scalar.value)) return *value;
  return static_cast<double>(*AsInteger(scalar));
}

Scalar Weak(absl::int128 value) {
  if (value < std::numeric_limits<int64_t>::min() || value > std::numeric_limits<uint64_t>::max()) {
    return {static_cast<double>(value)};
  }
  return value < 0 ? Scalar{static_cast<int64_t>(value)} : Scalar{static_cast<uint64_t>(value)};
}

// Adds, subtracts or divides as Python does: integers exactly, and the rest in their promoted
// dtype, whose rounding can decide a range's length.
absl::StatusOr<Scalar> Compute(Op op, const Scalar& a, const Scalar& b) {
  if (const auto x = AsInteger(a), y = AsInteger(b); x && y) {
    const auto wide = [](absl::int128 value) { return static_cast<long double>(value); };
    if (op == Op::kDivide) return Scalar{static_cast<double>(wide(*x) / wide(*y))};
    Scalar exact = Weak(op == Op::kAdd ? *x + *y : *x - *y);
    if (a.dtype || b.dtype) exact.dtype = DefaultType(exact);
    return exact;
  }
  const std::array<Argument, 2> operands = {{{.scalar = &a}, {.scalar = &b}}};
  ARRAYD_ASSIGN_OR_RETURN(const ElementwiseTyping typing, InferElementwise(op, operands));
  const DType dtype = typing.result.dtype;
  const Complex x = AsComplex(FromElement(typing.scalars[0].bytes.data(), dtype));
  const Complex y = AsComplex(FromElement(typing.scalars[1].bytes.data(), dtype));
  const auto apply = [op](auto left, auto right) {
    if (op == Op::kDivide) return Scalar{left / right};
    return Scalar{op == Op::kAdd ? left + right : left - right};
  };
  const Scalar result = KindOf(dtype) == Kind::kComplex ? apply(x, y) : apply(x.real(), y.real());
  return a.dtype || b.dtype ? Converted(result, dtype) : result;
}

absl::StatusOr<int64_t> StepsToCover(double steps) {
  if (!(std::abs(steps) < 0x1p63)) {
    return Error(ErrorKind::kValue,
                 fmt::format("(stop - start) / step is {}, which is no possible length", steps));
  }
  return std::max<int64_t>(static_cast<int64_t>(std::ceil(steps)), 0);
}

absl::StatusOr<int64_t> Count(const Scalar& start, const Scalar& stop, const Scalar& step,
                              DType dtype) {
  if (AsComplex(step) == 0.0) return Error(ErrorKind::kValue, "the step cannot be zero");
  ARRAYD_ASSIGN_OR_RETURN(const Scalar distance, Compute(Op::kSubtract, stop, start));
  ARRAYD_ASSIGN_OR_RETURN(const Scalar quotient, Compute(Op::kDivide, distance, step));
  const Complex steps = AsComplex(quotient);
  if (std::holds_alternative<Complex>(quotient.value)) {
    if (KindOf(dtype) != Kind::kComplex) {
      return Error(ErrorKind::kType, fmt::format("a range of {} needs real bounds", Name(dtype)));
    }
    ARRAYD_ASSIGN_OR_RETURN(const int64_t real_count, StepsToCover(steps.real()));
    ARRAYD_ASSIGN_OR_RETURN(const int64_t imaginary_count, StepsToCover(steps.imag()));
    return std::min(real_count, imaginary_count);
  }
  // The quotient underflowed, but `start` still comes before `stop`.
  if (steps == 0.0 && AsComplex(distance) != 0.0) return std::signbit(steps.real()) ? 0 : 1;
  return StepsToCover(steps.real());
}

absl::StatusOr<Scalar> InOwnType(const Scalar& scalar) {
  return scalar.dtype ? Converted(scalar, *scalar.dtype) : scalar;
}

}  // namespace

absl::StatusOr<RangeTyping> InferRange(const Scalar& start, const Scalar& stop, const Scalar& step,
                                       std::optional<DType> dtype) {
  if (!dtype) {
    dtype = DType::kInt64;
    for (const Scalar* bound : {&start, &stop, &step}) dtype = Promote(*dtype, DefaultType(*bound));
  }
  ARRAYD_ASSIGN_OR_RETURN(const Scalar from, InOwnType(start));
  ARRAYD_ASSIGN_OR_RETURN(const Scalar to, InOwnType(stop));
  ARRAYD_ASSIGN_OR_RETURN(const Scalar by, InOwnType(step));
  ARRAYD_ASSIGN_OR_RETURN(const int64_t count, Count(from, to, by, *dtype));
  RangeTyping typing{.range = {*dtype, count}};
  ARRAYD_RETURN_IF_ERROR(CheckRange(typing.range));

  // Only the elements that exist need to fit the dtype.
  const Scalar zero{int64_t{0}};
  ARRAYD_ASSIGN_OR_RETURN(typing.first, Converted(count > 0 ? Scalar{from.value} : zero, *dtype));
  typing.second = typing.first;
  if (count > 1) {
    ARRAYD_ASSIGN_OR_RETURN(const Scalar next, Compute(Op::kAdd, from, by));
    ARRAYD_ASSIGN_OR_RETURN(typing.second, Converted(Scalar{next.value}, *dtype));
  }
  return typing;
}

absl::Status CheckRange(const action::Range& range) {
  if (range.dtype == DType::kBool && range.count > 2) {
    return Error(ErrorKind::kType,
                 fmt::format("a range of bool has at most 2 elements, not {}", range.count));
  }
  return CheckShape({range.count}, range.dtype);
}

}  // namespace arrayd::model
