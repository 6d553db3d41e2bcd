#include "tests/reference/reduce.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <stdexcept>
#include <utility>

#include "tests/reference/arithmetic.h"

namespace arrayd::reference {
namespace {

using Lane = std::vector<Value>;
using Complex = std::complex<long double>;

// How many roundings a pairwise sum puts one term through. NumPy's ends in runs of 16.
long double PairwiseDepth(size_t count) {
  return std::min<long double>(count, 16 + std::log2(count + 1.0L));
}

// Sums and products of float16 are carried in float32.
double WorkingRoundoff(DType dtype) { return std::min(FormatOf(dtype).roundoff, 0x1p-24); }

struct Estimate {
  Complex value;
  long double error = 0;
};

Value Rounded(DType dtype, const Estimate& estimate) {
  Value result = FromFloat(dtype, estimate.value.real(), estimate.value.imag());
  if (estimate.error > 0) {
    result.tolerance =
        static_cast<double>(estimate.error) + Ulp(dtype, std::hypot(result.real, result.imag));
  }
  return result;
}

Estimate Total(const Lane& lane, DType dtype) {
  // The 11 spare digits of long double would not outlast a long plain sum of float64.
  constexpr size_t kRun = 256;
  Estimate total;
  long double magnitude = 0;
  for (size_t start = 0; start < lane.size(); start += kRun) {
    Complex run;
    for (size_t i = start; i < std::min(start + kRun, lane.size()); ++i) {
      run += Complex(lane[i].real, lane[i].imag);
      for (const double part : {lane[i].real, lane[i].imag}) {
        if (std::isfinite(part)) magnitude += std::abs(part);
      }
    }
    total.value += run;
  }
  total.error = PairwiseDepth(lane.size()) * WorkingRoundoff(dtype) * magnitude;
  return total;
}

Value FoldWith(Op op, const Lane& lane, Value result) {
  for (const Value& value : lane) result = Apply(op, result, value);
  return result;
}

Value Sum(const Lane& lane, DType dtype) {
  if (IsExact(dtype)) return FoldWith(Op::kAdd, lane, FromInteger(dtype, 0));
  return Rounded(dtype, Total(lane, dtype));
}

Value Product(const Lane& lane, DType dtype) {
  if (IsExact(dtype)) return FoldWith(Op::kMultiply, lane, FromInteger(dtype, 1));
  Complex product = 1;
  for (const Value& value : lane) {
    product = IsComplex(dtype) ? product * Complex(value.real, value.imag)
                               : Complex(product.real() * value.real);
  }
  const long double roundings = lane.size() * (IsComplex(dtype) ? 3.0L : 1.0L);
  const long double size = std::isfinite(std::abs(product)) ? std::abs(product) : 0;
  Value result = Rounded(dtype, {product, roundings * WorkingRoundoff(dtype) * size});
  if (IsComplex(dtype)) result.leeway = Leeway::kAnyNan;
  return result;
}

Estimate Average(const Lane& lane, DType dtype) {
  const Estimate total = Total(lane, dtype);
  const long double count = lane.size();
  return {total.value / count, lane.empty() ? 0 : total.error / count};
}

Value Mean(const Lane& lane, DType dtype) {
  if (IsExact(dtype)) {
    const auto total = static_cast<double>(Sum(lane, dtype).integer);
    return FromFloat(dtype, total / static_cast<double>(lane.size()));
  }
  Value result = Rounded(dtype, Average(lane, dtype));
  if (IsComplex(dtype)) result.leeway = Leeway::kAnyNan;
  return result;
}

// The bound is that of two passes, which a sum of squares less a squared sum does not meet.
Estimate Variance(const Lane& lane, DType dtype, double ddof) {
  const double roundoff = FormatOf(dtype).roundoff;
  const Estimate mean = Average(lane, dtype);
  long double squares = 0;
  for (const Value& value : lane) {
    const Complex deviation = Complex(value.real, value.imag) - mean.value;
    squares += deviation.real() * deviation.real() + deviation.imag() * deviation.imag();
  }
  const long double mean_error = mean.error + 2 * roundoff * std::abs(mean.value);
  const long double error =
      (PairwiseDepth(lane.size()) * WorkingRoundoff(dtype) + 6 * roundoff) * squares +
      2 * lane.size() * mean_error * mean_error;
  const long double divisor = std::max<long double>(lane.size() - ddof, 0);
  return {squares / divisor, divisor > 0 ? error / divisor : 0};
}

Value Spread(const Lane& lane, DType dtype, const Reduction& reduction) {
  Estimate spread = Variance(lane, dtype, reduction.ddof);
  if (reduction.op == ReduceOp::kStd) {
    const long double root = std::sqrt(spread.value.real());
    spread = {root, root > 0 ? spread.error / root : std::sqrt(spread.error)};
  }
  if (dtype == DType::kComplex64) return Rounded(DType::kFloat32, spread);
  return Rounded(IsComplex(dtype) ? DType::kFloat64 : dtype, spread);
}

// The position of the first NaN, or else of the first value that no other beats.
int64_t Winner(const Lane& lane, Op beats) {
  size_t best = 0;
  for (size_t i = 0; i < lane.size() && !HasNan(lane[best]); ++i) {
    if (HasNan(lane[i]) || IsTrue(Apply(beats, lane[i], lane[best]))) best = i;
  }
  return static_cast<int64_t>(best);
}

Value Extreme(const Lane& lane, Op beats) {
  Value result = lane[Winner(lane, beats)];
  result.leeway = Leeway::kAnyNan;
  return result;
}

// The dtype to which the elements are cast first.
DType WorkingType(DType input, const Reduction& reduction) {
  if (reduction.dtype) return *reduction.dtype;
  if (!IsExact(input)) return input;
  switch (reduction.op) {
    case ReduceOp::kSum:
    case ReduceOp::kProd:
      return model::KindOf(input) == model::Kind::kUnsigned ? DType::kUInt64 : DType::kInt64;
    case ReduceOp::kMean:
    case ReduceOp::kVar:
    case ReduceOp::kStd:
      return DType::kFloat64;
    default:
      return input;
  }
}

Value ReduceLane(const Lane& lane, DType dtype, const Reduction& reduction) {
  // clang-format off
  switch (reduction.op) {
    case ReduceOp::kSum:    return Sum(lane, dtype);
    case ReduceOp::kProd:   return Product(lane, dtype);
    case ReduceOp::kMin:    return Extreme(lane, Op::kLess);
    case ReduceOp::kMax:    return Extreme(lane, Op::kGreater);
    case ReduceOp::kMean:   return Mean(lane, dtype);
    case ReduceOp::kVar:
    case ReduceOp::kStd:    return Spread(lane, dtype, reduction);
    case ReduceOp::kAny:    return FromBool(std::ranges::any_of(lane, IsTrue));
    case ReduceOp::kAll:    return FromBool(std::ranges::all_of(lane, IsTrue));
    case ReduceOp::kArgmin: return FromInteger(DType::kInt64, Winner(lane, Op::kLess));
    case ReduceOp::kArgmax: return FromInteger(DType::kInt64, Winner(lane, Op::kGreater));
  }
  // clang-format on
  throw std::logic_error("tests/reference lacks a reduction: add it");
}

bool NeedsAnElement(ReduceOp op) {
  return op == ReduceOp::kMin || op == ReduceOp::kMax || op == ReduceOp::kArgmin ||
         op == ReduceOp::kArgmax;
}

}  // namespace

std::optional<Array> Reduce(const Array& array, const Reduction& reduction) {
  std::vector<int> kept_first;
  Shape shape;
  int64_t lane_size = 1;
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (std::ranges::find(reduction.axes, axis) == reduction.axes.end()) {
      kept_first.push_back(axis);
      shape.push_back(array.shape()[axis]);
    } else {
      lane_size *= array.shape()[axis];
      if (reduction.keepdims) shape.push_back(1);
    }
  }
  if (lane_size == 0 && NeedsAnElement(reduction.op)) return std::nullopt;
  kept_first.insert(kept_first.end(), reduction.axes.begin(), reduction.axes.end());

  const DType dtype = WorkingType(array.dtype(), reduction);
  const Array lanes = array.Transpose(kept_first);
  std::vector<Value> results(SizeOf(shape));
  Lane lane(lane_size);
  int64_t next = 0;
  for (Value& result : results) {
    for (Value& value : lane) value = Cast(lanes[next++], dtype);
    result = ReduceLane(lane, dtype, reduction);
  }
  // An empty result has a dtype too.
  const DType result_dtype = ReduceLane({FromInteger(dtype, 1)}, dtype, reduction).dtype;
  return Array(result_dtype, shape, std::move(results));
}

}  // namespace arrayd::reference
