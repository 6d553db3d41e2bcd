#include "client/src/kernel/value.h"

#include <array>
#include <bit>
#include <cfloat>
#include <cmath>

#include "proto/model/infer.h"

namespace arrayd::client::kernel {
namespace {

using model::DType;
using model::Kind;
using model::Op;

// From 0 to 2**bits - 1.
Range Unsigned(int bits) { return {0, std::ldexp(1.0L, bits) - 1}; }

Range OverCorners(const Range& a, const Range& b, auto function) {
  const auto [low, high] = std::minmax({function(a.low, b.low), function(a.low, b.high),
                                        function(a.high, b.low), function(a.high, b.high)});
  return {low, high};
}

}  // namespace

std::optional<Range> ExactRange(Op op, const Range& a, const Range& b) {
  const auto shifted = [](long double x, long double by) {
    return std::floor(std::ldexp(x, static_cast<int>(std::clamp(by, -64.0L, 64.0L))));
  };
  const long double magnitude = std::max(-a.low, a.high);
  switch (op) {
    case Op::kAdd:
      return Range{a.low + b.low, a.high + b.high};
    case Op::kSubtract:
      return Range{a.low - b.high, a.high - b.low};
    case Op::kMultiply:
      return OverCorners(a, b, std::multiplies());
    case Op::kNegative:
      return Range{-a.high, -a.low};
    case Op::kBitwiseInvert:
      return Range{-a.high - 1, -a.low - 1};
    case Op::kPow: {
      const long double most = std::pow(std::max(magnitude, 1.0L), std::max(b.high, 0.0L));
      return Range{a.low < 0 ? -most : 0, most};
    }
    case Op::kAbs:
      return Range{0, magnitude};
    case Op::kMaximum:
      return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::kMinimum:
      return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::kFloorDivide:
      return b.low >= 0 ? a.With({0, 0}) : Range{-magnitude, magnitude};
    case Op::kRemainder:
      return Range{std::min(b.low + 1, 0.0L), std::max(b.high - 1, 0.0L)};
    case Op::kBitwiseAnd:
      if (a.low < 0 && b.low < 0) return std::nullopt;
      return Range{0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
    case Op::kBitwiseOr:
    case Op::kBitwiseXor:
      if (a.low < 0 || b.low < 0) return std::nullopt;
      return Unsigned(static_cast<int>(std::bit_width(static_cast<uint64_t>(a.With(b).high))));
    case Op::kBitwiseLeftShift:
      return b.low >= 0 ? std::optional(OverCorners(a, b, shifted)) : std::nullopt;
    case Op::kBitwiseRightShift:
      if (b.low < 0) return std::nullopt;
      return OverCorners(a, {-b.high, -b.low}, shifted);
    default:
      return std::nullopt;
  }
}

Range Range::Of(DType dtype) {
  const int bits = 8 * SizeOf(dtype);
  if (KindOf(dtype) == Kind::kBool) return {0, 1};
  if (KindOf(dtype) == Kind::kUnsigned) return Unsigned(bits);
  if (KindOf(dtype) != Kind::kSigned) return {};
  return {-std::ldexp(1.0L, bits - 1), Unsigned(bits - 1).high};
}

Range RangeAfter(Op op, DType dtype, const Range& a, const Range& b) {
  const Range all = Range::Of(model::ResultType(op, dtype));
  const std::optional<Range> exact = IsInteger(dtype) ? ExactRange(op, a, b) : std::nullopt;
  return exact && exact->Within(all) ? *exact : all;
}

int8_t FloatBytesFor(const model::Scalar& number) {
  const auto bytes_for = [](double part) -> int8_t {
    constexpr double kLeastHalf = 0x1p-14, kMostHalf = 65504;
    const double size = std::abs(part);
    if (size == 0 || !std::isfinite(size) || (size >= kLeastHalf && size <= kMostHalf)) return 2;
    return size >= FLT_MIN && size <= FLT_MAX ? 4 : 8;
  };
  if (const auto* real = std::get_if<double>(&number.value)) return bytes_for(*real);
  const auto* both = std::get_if<std::complex<double>>(&number.value);
  return both != nullptr ? std::max(bytes_for(both->real()), bytes_for(both->imag())) : 0;
}

ArgumentType ArgumentType::Of(const model::Scalar& number) {
  ArgumentType type{.dtype = DefaultType(number), .weak = !number.dtype};
  if (type.weak) type.float_bytes = FloatBytesFor(number);
  if (!type.weak || !IsInteger(type.dtype)) return type;
  const auto* small = std::get_if<int64_t>(&number.value);
  const bool is_negative = small != nullptr && *small < 0;
  const uint64_t word = small != nullptr ? *small : std::get<uint64_t>(number.value);
  // The dtypes' own limits, so that it is known which of them hold it.
  constexpr std::array<int8_t, 8> kWidths = {7, 8, 15, 16, 31, 32, 63, 64};
  const auto needed = static_cast<int>(std::bit_width(is_negative ? ~word : word));
  const int8_t bits = *std::ranges::lower_bound(kWidths, needed);
  type.bits = static_cast<int8_t>(is_negative ? -bits : bits);
  return type;
}

Range ArgumentType::range() const {
  if (bits == 0) return Range::Of(dtype);
  return bits > 0 ? Unsigned(bits) : Range{-std::ldexp(1.0L, -bits), -1};
}

model::Scalar WeakStandIn(DType dtype) {
  if (dtype == DType::kBool) return {true};
  if (IsInteger(dtype)) return {int64_t{1}};
  return KindOf(dtype) == Kind::kFloat ? model::Scalar{1.0} : model::Scalar{std::complex(1.0)};
}

void Meeting::Add(const Value& value) {
  range_ = range_.With(value.range);
  weak_range_ = weak_range_.With(value.weak_range());
  float_bytes_ = std::max(float_bytes_, value.float_bytes);
  if (value.weak) {
    literals_ = literals_.With(value.literals);
    weak_ = Promote(weak_.value_or(DType::kBool), value.is_integer() ? DType::kInt64 : value.dtype);
    return;
  }
  const DType before = typed_.value_or(value.dtype);
  typed_ = Promote(before, value.dtype);
  has_conflict_ |= IsInteger(before) && value.is_integer() && !IsInteger(*typed_);
}

std::optional<Value> Meeting::Result() const {
  if (has_conflict_) return std::nullopt;
  Value result{.dtype = typed_ ? *typed_ : *weak_, .weak = !typed_};
  if (typed_ && weak_) {
    const model::Layout typed{*typed_};
    const model::Scalar weak = WeakStandIn(*weak_);
    const std::array<model::Argument, 2> both = {{{.array = &typed}, {.scalar = &weak}}};
    result.dtype = InferElementwise(Op::kMaximum, both)->result.dtype;
  }
  if (result.weak) {
    result.float_bytes = float_bytes_;
  } else if (float_bytes_ == 8 || (float_bytes_ == 4 && result.dtype == DType::kFloat16)) {
    result.dtype = Promote(result.dtype, float_bytes_ == 8 ? DType::kFloat64 : DType::kFloat32);
  }
  const Range& needed = result.weak ? range_ : literals_;
  if (result.is_integer() && !needed.Within(Range::Of(result.dtype))) {
    const bool is_huge = needed.high > Range::Of(DType::kInt64).high;
    result.dtype = is_huge ? DType::kUInt64 : DType::kInt64;
    if (is_huge ? range_.low < 0 : typed_ == DType::kUInt64) return std::nullopt;
  }
  const Range all = Range::Of(result.dtype);
  if (!result.weak && !all.empty()) result.if_weak = weak_range_;
  result.range = (!all.empty() && range_.Within(all) ? range_ : all).With(result.if_weak);
  if (result.weak && result.is_integer()) result.literals = literals_;
  return result;
}

}  // namespace arrayd::client::kernel
