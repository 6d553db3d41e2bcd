#include <fmt/core.h>

#include <bitset>

#include "proto/model/error.h"
#include "proto/model/infer.h"

namespace arrayd::model {
namespace {

using AxisSet = std::bitset<kMaxRank>;

bool FindsPosition(ReduceOp op) { return op == ReduceOp::kArgmin || op == ReduceOp::kArgmax; }
bool PicksElement(ReduceOp op) {
  return op == ReduceOp::kMin || op == ReduceOp::kMax || FindsPosition(op);
}
bool MeasuresSpread(ReduceOp op) { return op == ReduceOp::kVar || op == ReduceOp::kStd; }
bool Averages(ReduceOp op) { return op == ReduceOp::kMean || MeasuresSpread(op); }

absl::StatusOr<AxisSet> ReducedAxes(int rank, const action::Reduce& reduce) {
  AxisSet reduced;
  if (!reduce.axes) return reduced.set();
  const Dims& axes = *reduce.axes;
  if (FindsPosition(reduce.op) && axes.size() != 1) {
    return Error(ErrorKind::kType,
                 fmt::format("takes one axis or all of them, not axes {}", ToString(axes)));
  }
  // NumPy lets axis 0 or -1 stand for a 0-d array's one element, except in the averages.
  if (rank == 0 && axes.size() == 1 && !Averages(reduce.op)) rank = 1;
  for (int64_t given : axes) {
    ARRAYD_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank));
    reduced[axis] = true;
  }
  if (reduced.count() != axes.size()) {
    return Error(ErrorKind::kValue, fmt::format("axes {} repeat an axis", ToString(axes)));
  }
  return reduced;
}

absl::Status InferTypes(DType source, const action::Reduce& reduce, ReduceTyping& typing) {
  const bool exact = KindOf(source) < Kind::kFloat;
  DType& accumulator = typing.accumulator;
  DType& result = typing.result.dtype;
  if (reduce.op == ReduceOp::kSum || reduce.op == ReduceOp::kProd) {
    const DType widest = KindOf(source) == Kind::kUnsigned ? DType::kUInt64 : DType::kInt64;
    accumulator = result = reduce.dtype.value_or(exact ? widest : source);
  } else if (Averages(reduce.op)) {
    accumulator = result = reduce.dtype.value_or(exact ? DType::kFloat64 : source);
    if (!reduce.dtype && reduce.op == ReduceOp::kMean) accumulator = ArithmeticType(result);
    if (!reduce.dtype && MeasuresSpread(reduce.op)) result = RealPart(accumulator);
    if (MeasuresSpread(reduce.op) && KindOf(accumulator) < Kind::kFloat) {
      return Error(ErrorKind::kType, fmt::format("cannot be computed in {}: the dtype must be a "
                                                 "float or complex one",
                                                 Name(accumulator)));
    }
  } else if (reduce.dtype) {
    return Error(ErrorKind::kType, fmt::format("takes no dtype, but got {}", Name(*reduce.dtype)));
  } else {
    accumulator = PicksElement(reduce.op) ? source : DType::kBool;
    result = FindsPosition(reduce.op) ? DType::kInt64 : accumulator;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DType> InferReducedType(DType source, ReduceOp op, std::optional<DType> dtype) {
  ReduceTyping typing;
  ARRAYD_RETURN_IF_ERROR(InferTypes(source, {.op = op, .dtype = dtype}, typing));
  return typing.result.dtype;
}

absl::StatusOr<ReduceTyping> InferReduce(const Layout& source, const action::Reduce& reduce) {
  ReduceTyping typing;
  ARRAYD_RETURN_IF_ERROR(InferTypes(source.dtype, reduce, typing));
  ARRAYD_ASSIGN_OR_RETURN(const AxisSet reduced, ReducedAxes(source.rank(), reduce));

  constexpr int kDropped = -1;
  Axes result_axis(source.rank(), kDropped);
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (reduced[axis]) {
      if (source.shape[axis] == 0 && PicksElement(reduce.op)) {
        return Error(ErrorKind::kValue,
                     fmt::format("axis {} of {} is empty, so there is no element to pick", axis,
                                 ToString(source.shape)));
      }
      typing.axes.push_back(axis);
      if (!reduce.keepdims) continue;
    }
    result_axis[axis] = typing.result.rank();
    typing.result.shape.push_back(reduced[axis] ? 1 : source.shape[axis]);
  }

  // NumPy reduces a spread from an array of deviations, which has no order if it is empty.
  const bool unordered = MeasuresSpread(reduce.op) && source.size() == 0;
  if (typing.result.rank() <= 1 || FindsPosition(reduce.op) || unordered) {
    ARRAYD_RETURN_IF_ERROR(MakeDense(typing.result, Order::kC));
    return typing;
  }
  Axes nesting;
  for (int axis : MemoryOrder(source.shape, std::array{&source.strides})) {
    if (result_axis[axis] != kDropped) nesting.push_back(result_axis[axis]);
  }
  ARRAYD_RETURN_IF_ERROR(MakeDense(typing.result, nesting));
  if (reduce.op == ReduceOp::kMean && typing.accumulator != typing.result.dtype) {
    // NumPy rounds this mean in a copy, which has its own rule for axes of length 1.
    ARRAYD_ASSIGN_OR_RETURN(typing.result, InferCopy(typing.result, {}));
  }
  return typing;
}

}  // namespace arrayd::model
