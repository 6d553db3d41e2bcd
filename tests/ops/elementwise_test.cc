#include <gtest/gtest.h>

#include <cmath>
#include <utility>
#include <vector>

#include "tests/ops/ops_fixture.h"
#include "tests/ops/twin.h"
#include "tests/reference/gtest_support.h"
#include "tests/reference/samples.h"

namespace arrayd::ops {
namespace {

using enum model::DType;
using enum model::Op;
using reference::FromFloat;
using reference::FromInteger;
using reference::Samples;

// The inputs that `op` takes out of a condition and two operands.
std::vector<Input> InputsOf(model::Op op, const Input& condition, const Input& x, const Input& y) {
  if (model::Info(op).arity == 1) return {x};
  if (model::Info(op).arity == 2) return {x, y};
  return {condition, x, y};
}

std::vector<model::Op> OpsOfSeveralOperands() {
  std::vector<model::Op> ops;
  for (const model::OpInfo& info : model::kOps) {
    if (info.arity > 1) ops.push_back(info.op);
  }
  return ops;
}

class Elementwise : public OverEachDType {
 protected:
  Twin Dense(model::DType dtype, const reference::Shape& shape) {
    return Twin::Dense(session_, Samples(dtype, shape, ++seed_));
  }
  Twin Strided(model::DType dtype, const reference::Shape& shape) {
    return Twin::Strided(session_, Samples(dtype, shape, ++seed_));
  }

  void CheckEveryOp(int period, const Twin& condition, const Twin& x, const Twin& y) {
    for (const model::OpInfo& info : model::kOps) {
      if (Sampled(period)) {
        EXPECT_NO_FAULTS(CheckFunction(info.op, InputsOf(info.op, condition, x, y)));
      }
    }
    // Among signed samples is nearly always a negative exponent, which only shows the error.
    if (model::KindOf(dtype_) == model::Kind::kSigned && Sampled(period)) {
      const reference::Array exponents = reference::ModestSamples(kUInt8, y.expected.shape(), 1);
      EXPECT_NO_FAULTS(CheckFunction(kPow, {x, Twin::Strided(session_, exponents.Cast(dtype_))}));
    }
  }

  void CheckScalarOnEitherSide(int period, const Twin& array, const Input& scalar) {
    for (const model::Op op : OpsOfSeveralOperands()) {
      if (!Sampled(period)) continue;
      EXPECT_NO_FAULTS(CheckFunction(op, InputsOf(op, array, array, scalar)));
      EXPECT_NO_FAULTS(CheckFunction(op, InputsOf(op, array, scalar, array)));
    }
  }

 private:
  uint64_t seed_ = 0;
};
INSTANTIATE_TEST_SUITE_P(Ops, Elementwise, testing::ValuesIn(TransportsAndDTypes()),
                         NameOfTransportAndDType);

TEST_P(Elementwise, MatchesReferenceOnContiguousInput) {
  CheckEveryOp(1, Dense(dtype_, {7, 43}), Dense(dtype_, {7, 43}), Dense(dtype_, {7, 43}));
}

TEST_P(Elementwise, MatchesReferenceOnStridedInput) {
  CheckEveryOp(12, Strided(kBool, {5, 3, 7}), Strided(dtype_, {5, 3, 7}), Dense(dtype_, {5, 3, 7}));
}

TEST_P(Elementwise, MatchesReferenceOnBroadcastInput) {
  CheckEveryOp(12, Dense(kBool, {3, 1, 1}), Dense(dtype_, {9, 1}).BroadcastTo({3, 9, 1}),
               Strided(dtype_, {11}));
}

TEST_P(Elementwise, MatchesReferenceOnEmptyInput) {
  CheckEveryOp(1, Dense(kBool, {0, 1}), Dense(dtype_, {2, 0, 3}), Dense(dtype_, {3}));
}

TEST_P(Elementwise, MatchesReferenceOnZeroDimensionalInput) {
  CheckEveryOp(12, Dense(kBool, {}), Dense(dtype_, {}), Dense(dtype_, {}));
}

TEST_P(Elementwise, PromotesWithEveryOtherDType) {
  const Twin x = Dense(dtype_, {37});
  for (const model::DType other : reference::AllDTypes()) {
    const Twin y = Dense(other, {37});
    for (const model::Op op : OpsOfSeveralOperands()) {
      if (Sampled(60)) EXPECT_NO_FAULTS(CheckFunction(op, InputsOf(op, y, x, y)));
    }
  }
}

TEST_P(Elementwise, TakesAWeakScalarOnEitherSide) {
  const Twin x = Dense(dtype_, {37});
  for (const reference::Value& value :
       {reference::FromBool(true), FromInteger(kInt64, 0), FromInteger(kInt64, 2),
        FromInteger(kInt64, 3), FromFloat(kFloat64, -1), FromFloat(kFloat64, 0.1),
        FromFloat(kFloat64, 0.5), FromFloat(kFloat64, NAN), FromFloat(kComplex128, 1.1, -2)}) {
    CheckScalarOnEitherSide(80, x, Input::Weak(value));
  }
}

TEST_P(Elementwise, TakesATypedScalarOnEitherSide) {
  const Twin x = Dense(dtype_, {11});
  for (const model::DType other : reference::AllDTypes()) {
    CheckScalarOnEitherSide(200, x, Input::Typed(FromFloat(other, 2.1, -1)));
  }
}

TEST_P(Elementwise, ComparesWithAnIntegerThatItsDTypeCannotHold) {
  const Twin x = Dense(dtype_, {101});
  for (const reference::Value& value :
       {FromInteger(kInt64, -1), FromInteger(kInt64, 300), FromInteger(kInt64, INT64_MIN),
        FromInteger(kInt64, INT64_MAX)}) {
    for (const model::Op op : {kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual}) {
      if (!Sampled(12)) continue;
      EXPECT_NO_FAULTS(CheckFunction(op, {x, Input::Weak(value)}));
      EXPECT_NO_FAULTS(CheckFunction(op, {Input::Weak(value), x}));
    }
  }
}

TEST_P(Elementwise, WritesInPlace) {
  for (const model::OpInfo& info : model::kOps) {
    if (!Sampled(16)) continue;
    const Twin x = Dense(dtype_, {37});
    const Twin y = Dense(dtype_, {37});

    EXPECT_NO_FAULTS(CheckFunction(info.op, InputsOf(info.op, y, x, y), x));
  }
}

TEST_P(Elementwise, WritesToAViewAndNothingAroundIt) {
  const Twin x = Dense(dtype_, {7});
  const Twin y = Dense(dtype_, {4, 1});
  for (const model::OpInfo& info : model::kOps) {
    if (!Sampled(24)) continue;
    const Twin whole = Dense(kComplex128, {9, 8});
    const Twin out = whole.Slice(0, 7, 7, -1).Slice(1, 1, 4, 2).Transpose();

    EXPECT_NO_FAULTS(CheckFunction(info.op, InputsOf(info.op, y, x, y), out));
    EXPECT_NO_FAULTS(whole.Compare());
  }
}

TEST_P(Elementwise, WritesOnlyToADTypeOfTheSameKindOrAHigherOne) {
  const Twin x = Dense(dtype_, {37});
  const Twin y = Dense(dtype_, {37});
  for (const model::DType target : reference::AllDTypes()) {
    if (Sampled(6)) EXPECT_NO_FAULTS(CheckFunction(kAdd, {x, y}, Dense(target, {37})));
    if (Sampled(12)) EXPECT_NO_FAULTS(CheckFunction(kLess, {x, y}, Dense(target, {37})));
  }
}

TEST_P(Elementwise, CastsToEveryDType) {
  const std::vector<std::pair<Twin, int>> sources_and_periods = {
      {Dense(dtype_, {301}), 2},
      {Strided(dtype_, {5, 7}), 14},
      {Dense(dtype_, {7}).BroadcastTo({3, 7}), 14},
      {Dense(dtype_, {3, 0}), 1},
      {Dense(dtype_, {}), 14}};
  for (const auto& [source, period] : sources_and_periods) {
    for (const model::DType target : reference::AllDTypes()) {
      if (!Sampled(period)) continue;
      EXPECT_NO_FAULTS(Compare(source.actual.astype(Public(target)), source.expected.Cast(target),
                               {source.expected}));
    }
  }
}

using Operators = OverEachTransport;
INSTANTIATE_TEST_SUITE_P(Ops, Operators, testing::ValuesIn(Transports()), NameOfTransport);

TEST_P(Operators, EachIsTheFunctionOfItsName) {
  const Twin x = Twin::Dense(session_, Samples(kInt32, {101}, 1));
  const Twin y = Twin::Dense(session_, Samples(kInt32, {101}, 2));
  const Array& a = x.actual;
  const Array& b = y.actual;
  // clang-format off
  const std::vector<std::pair<model::Op, Array>> results = {
      {kAdd, a + b}, {kSubtract, a - b}, {kMultiply, a * b}, {kDivide, a / b}, {kRemainder, a % b},
      {kBitwiseAnd, a & b}, {kBitwiseOr, a | b}, {kBitwiseXor, a ^ b}, {kBitwiseLeftShift, a << b},
      {kBitwiseRightShift, a >> b}, {kEqual, a == b}, {kNotEqual, a != b}, {kLess, a < b},
      {kLessEqual, a <= b}, {kGreater, a > b}, {kGreaterEqual, a >= b}, {kNegative, -a},
      {kBitwiseInvert, ~a}, {kLogicalNot, !a}, {kReal, +a}};
  // clang-format on

  for (const auto& [op, result] : results) {
    std::vector<reference::Operand> operands = {{x.expected}};
    if (model::Info(op).arity == 2) operands.push_back({y.expected});
    EXPECT_NO_FAULTS(Compare(result, *reference::Elementwise(op, operands)))
        << " in " << model::Info(op).name;
  }
}

TEST_P(Operators, InPlaceFormsWriteThroughToOtherViews) {
  const Array whole = Upload(session_, reference::Listed(kInt32, {7, -7, 7}));
  const Array real = session_.full({2}, 3.0);
  Array part = whole.slice(Slice{1});

  part += 20;  // 13 27
  part -= 1;   // 12 26
  part *= 3;   // 36 78
  part %= 25;  // 11 3
  part <<= 3;  // 88 24
  part >>= 1;  // 44 12
  part |= 5;   // 45 13
  part &= 39;  // 37 5
  part ^= 1;   // 36 4
  real.slice(Slice{1}) /= 2;

  EXPECT_EQ(whole.to_vector<int32_t>(), (std::vector{7, 36, 4}));
  EXPECT_EQ(real.to_vector<double>(), (std::vector{3.0, 1.5}));
}

TEST_P(Operators, Int64AndUInt64CompareExactly) {
  const auto [first, second] = reference::SamplePairs(kInt64);
  const Twin x = Twin::Dense(session_, first);
  const Twin y = Twin::Dense(session_, second.Cast(kUInt64));
  const Input huge = Input::Weak(FromInteger(kUInt64, uint64_t{1} << 63));

  for (const model::Op op : {kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual}) {
    EXPECT_NO_FAULTS(CheckFunction(op, {x, y}));
    EXPECT_NO_FAULTS(CheckFunction(op, {y, x}));
    EXPECT_NO_FAULTS(CheckFunction(op, {x, huge}));
    EXPECT_NO_FAULTS(CheckFunction(op, {huge, y}));
    EXPECT_NO_FAULTS(CheckFunction(op, {x, Input::Typed(FromInteger(kUInt64, UINT64_MAX))}));
    EXPECT_NO_FAULTS(CheckFunction(op, {Input::Typed(FromInteger(kInt64, -1)), y}));
  }
}

TEST_P(Operators, Float16RoundsAfterEveryOperationOfAChain) {
  const Twin x = Twin::Dense(session_, reference::ModestSamples(kFloat16, {301}, 1));
  const auto apply = reference::ApplyToEach;
  const reference::Array square = apply(kMultiply, {x.expected, x.expected});

  EXPECT_NO_FAULTS(Compare((x.actual * x.actual + x.actual) / x.actual,
                           apply(kDivide, {apply(kAdd, {square, x.expected}), x.expected})));
}

TEST_P(Operators, WhatShapesAndDTypesDecideIsThrownAtTheCall) {
  const Array bytes = session_.ones({2, 3}, DType::int8);
  const Array row = session_.ones({3}, DType::int8);

  EXPECT_EQ(ErrorOf([&] { add(bytes, bytes.transpose()); }), ErrorKind::value);
  EXPECT_EQ(ErrorOf([&] { add(bytes, 128); }), ErrorKind::overflow);
  EXPECT_EQ(ErrorOf([&] { pow(bytes, -1); }), ErrorKind::value);
  EXPECT_EQ(ErrorOf([&] { bytes += 0.5; }), ErrorKind::type);
  EXPECT_EQ(ErrorOf([&] { row += bytes; }), ErrorKind::value);
  EXPECT_EQ(ErrorOf([&] { row.broadcast_to({2, 3}) += bytes; }), ErrorKind::value);
  EXPECT_EQ((bytes + row).sum().item<int64_t>(), 12);
}

TEST_P(Operators, AResultFollowsTheMemoryOrderOfItsOperands) {
  const Array rows = session_.ones({2, 3});
  const Array columns = session_.ones({2, 3}, DType::float64, Order::fortran);

  EXPECT_EQ((columns * 2).strides(), Strides(8, 16));
  EXPECT_EQ((columns + rows).strides(), Strides(24, 8));
  EXPECT_EQ((-rows.slice(Slice{.step = -1}, Slice{.step = 2})).strides(), Strides(16, 8));
}

}  // namespace
}  // namespace arrayd::ops
