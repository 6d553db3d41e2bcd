#include "tests/reference/reduce.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "tests/ops/ops_fixture.h"
#include "tests/ops/twin.h"
#include "tests/reference/gtest_support.h"
#include "tests/reference/samples.h"

namespace arrayd::ops {
namespace {

using enum model::DType;
using enum model::ReduceOp;
using model::ReduceOp;
using reference::FromFloat;
using reference::Reduction;
using reference::SamplesFor;

std::vector<ReduceOp> AllReductions() {
  std::vector<ReduceOp> ops;
  for (size_t i = 1; i <= model::kReduceOpNames.size(); ++i)
    ops.push_back(static_cast<ReduceOp>(i));
  return ops;
}

// Every subset of the axes that `op` accepts.
std::vector<std::vector<int>> AxisSets(ReduceOp op, int rank) {
  std::vector<std::vector<int>> sets;
  for (int mask = 0; mask < 1 << rank; ++mask) {
    std::vector<int> axes;
    for (int axis = 0; axis < rank; ++axis) {
      if ((mask >> axis & 1) != 0) axes.push_back(axis);
    }
    const bool one_or_all = axes.size() == 1 || std::ssize(axes) == rank;
    if (one_or_all || (op != kArgmin && op != kArgmax)) sets.push_back(axes);
  }
  return sets;
}

// In descending order, with every other axis counted from the end.
Axes Spelled(const std::vector<int>& axes, int rank) {
  if (std::ssize(axes) == rank) return {};
  std::vector<int64_t> list;
  for (const int axis : axes) list.insert(list.begin(), axis % 2 == 0 ? axis - rank : axis);
  return list;
}

std::string Check(const Twin& source, const Reduction& reduction) {
  ReduceOptions options = {.keepdims = reduction.keepdims, .ddof = reduction.ddof};
  if (reduction.dtype) options.dtype = Public(*reduction.dtype);
  const auto call = [&] {
    return source.actual.reduce(model::Name(reduction.op),
                                Spelled(reduction.axes, source.expected.rank()), options);
  };

  std::string faults;
  if (const auto expected = reference::Reduce(source.expected, reduction)) {
    faults = Compare(call(), *expected);
  } else if (ErrorOf(call) != ErrorKind::value) {
    faults = "expected a value error";
  }
  if (faults.empty()) return "";
  return fmt::format(
      "{} of {} over {} with dtype {} and ddof {}: {}", model::Name(reduction.op),
      Input(source).Describe(), reference::ToString({reduction.axes.begin(), reduction.axes.end()}),
      reduction.dtype ? model::Name(*reduction.dtype) : "none", reduction.ddof, faults);
}

class Reductions : public OverEachDType {
 protected:
  using Presenter = std::function<Twin(const Session&, const reference::Array&)>;

  void CheckOverAnyAxes(int period, const reference::Shape& shape, const Presenter& present) {
    bool keepdims = false;
    for (const ReduceOp op : AllReductions()) {
      const Twin source = present(session_, SamplesFor(op, dtype_, shape, 1));
      for (const std::vector<int>& axes : AxisSets(op, source.expected.rank())) {
        if (Sampled(period)) EXPECT_NO_FAULTS(Check(source, {op, axes, keepdims}));
        keepdims = !keepdims;
      }
      keepdims = !keepdims;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Ops, Reductions, testing::ValuesIn(TransportsAndDTypes()),
                         NameOfTransportAndDType);

TEST_P(Reductions, MatchReferenceOnContiguousInput) {
  CheckOverAnyAxes(8, {3, 5, 37}, Twin::Dense);
}

TEST_P(Reductions, MatchReferenceOnStridedInput) {
  CheckOverAnyAxes(32, {7, 3, 19}, Twin::Strided);
}

TEST_P(Reductions, MatchReferenceOnBroadcastInput) {
  CheckOverAnyAxes(48, {5, 1}, [](const Session& session, const reference::Array& values) {
    return Twin::Dense(session, values).BroadcastTo({2, 5, 2});
  });
}

TEST_P(Reductions, MatchReferenceOnEmptyInput) {
  CheckOverAnyAxes(8, {2, 0, 3}, Twin::Dense);
  CheckOverAnyAxes(1, {0, 0}, Twin::Dense);
}

TEST_P(Reductions, MatchReferenceOnOneElement) {
  CheckOverAnyAxes(12, {}, Twin::Dense);
  CheckOverAnyAxes(48, {1, 1}, Twin::Dense);
}

TEST_P(Reductions, ComputeInTheDTypeThatIsAskedFor) {
  const Twin terms = Twin::Dense(session_, reference::ModestSamples(dtype_, {5, 37}, 1));
  const Twin factors = terms.Slice(1, 0, 2);
  for (const model::DType dtype : reference::AllDTypes()) {
    if (!Sampled(14)) continue;
    EXPECT_NO_FAULTS(Check(terms, {.op = kSum, .axes = {1}, .dtype = dtype}));
    EXPECT_NO_FAULTS(Check(terms, {.op = kMean, .axes = {1}, .dtype = dtype}));
    EXPECT_NO_FAULTS(Check(factors, {.op = kProd, .axes = {1}, .dtype = dtype}));
  }
  if (reference::IsComplex(dtype_)) return;
  for (const model::DType dtype : {kFloat32, kFloat64}) {
    if (Sampled(4)) EXPECT_NO_FAULTS(Check(terms, {.op = kVar, .axes = {1}, .dtype = dtype}));
    if (Sampled(4)) EXPECT_NO_FAULTS(Check(terms, {.op = kStd, .axes = {0}, .dtype = dtype}));
  }
}

TEST_P(Reductions, SubtractDdofFromTheCount) {
  const Twin source = Twin::Dense(session_, reference::ModestSamples(dtype_, {5, 7}, 1));
  for (const double ddof : {1.0, 0.5, -2.0, 7.0, 9.0}) {
    EXPECT_NO_FAULTS(Check(source, {.op = kVar, .axes = {1}, .ddof = ddof}));
    if (Sampled(10)) EXPECT_NO_FAULTS(Check(source, {.op = kStd, .axes = {0}, .ddof = ddof}));
  }
}

TEST_P(Reductions, ExtremesAndTruthHandleSpecialValues) {
  const Twin source = Twin::Dense(session_, reference::Samples(dtype_, {61, 5}, 1));
  for (const ReduceOp op : {kMin, kMax, kArgmin, kArgmax, kAny, kAll}) {
    if (Sampled(4)) EXPECT_NO_FAULTS(Check(source, {op, {1}}));
  }
}

using Accuracy = OverEachTransport;
INSTANTIATE_TEST_SUITE_P(Ops, Accuracy, testing::ValuesIn(Transports()), NameOfTransport);

TEST_P(Accuracy, SumsAndMeansArePairwiseAlongEachAxis) {
  const reference::Array tenth(FromFloat(kFloat32, 0.1));
  const Twin tall = Twin::Dense(session_, tenth.BroadcastTo({50'001, 3}));
  const Twin wide = Twin::Dense(session_, tenth.BroadcastTo({3, 50'001}));
  for (const ReduceOp op : {kSum, kMean}) {
    EXPECT_NO_FAULTS(Check(tall, {op, {0}}));
    EXPECT_NO_FAULTS(Check(wide, {op, {1}}));
    EXPECT_NO_FAULTS(Check(wide.Transpose(), {op, {0, 1}}));
  }
}

TEST_P(Accuracy, VarianceSurvivesALargeMean) {
  const reference::Array noise = reference::ModestSamples(kFloat32, {3, 1001}, 1);
  const reference::Array mean(FromFloat(kFloat32, 10'000));
  const Twin source = Twin::Dense(session_, reference::ApplyToEach(model::Op::kAdd, {noise, mean}));

  EXPECT_NO_FAULTS(Check(source, {kVar, {1}}));
  EXPECT_NO_FAULTS(Check(source, {kStd, {0, 1}}));
}

TEST_P(Accuracy, NanAndInfinitySpreadThroughTheirLaneAlone) {
  const reference::Array values = SamplesFor(kProd, kFloat64, {4, 37}, 1);
  values[5] = FromFloat(kFloat64, NAN);
  values[37 + 36] = FromFloat(kFloat64, -INFINITY);
  const Twin source = Twin::Dense(session_, values);

  for (const ReduceOp op : AllReductions()) EXPECT_NO_FAULTS(Check(source, {op, {1}}));
}

TEST_P(Accuracy, ASumOfNegativeZerosIsZero) {
  const reference::Array zero(FromFloat(kFloat32, -0.0));
  const Twin zeros = Twin::Dense(session_, zero.BroadcastTo({3, 64}));

  for (const std::vector<int>& axes : AxisSets(kSum, 2))
    EXPECT_NO_FAULTS(Check(zeros, {kSum, axes}));
}

TEST(Reduction, RefusesAxesThatAreOutOfRangeOrRepeated) {
  const Array matrix = Connect().ones({2, 3});

  EXPECT_EQ(ErrorOf([&] { matrix.sum(2); }), ErrorKind::axis);
  EXPECT_EQ(ErrorOf([&] { matrix.argmax(-3); }), ErrorKind::axis);
  EXPECT_EQ(ErrorOf([&] { matrix.mean({1, -1}); }), ErrorKind::value);
}

}  // namespace
}  // namespace arrayd::ops
