// The oracle against answers worked out on paper.
#include <gtest/gtest.h>

#include <cmath>
#include <stdexcept>
#include <string>

#include "tests/reference/elementwise.h"
#include "tests/reference/reduce.h"
#include "tests/reference/samples.h"

namespace arrayd::reference {
namespace {

using enum model::DType;
using enum model::Op;

std::string Text(const Array& array) {
  std::string text = std::string(model::Name(array.dtype())) + ToString(array.shape());
  for (int64_t i = 0; i < array.size(); ++i) {
    Value value = array[i];
    value.tolerance = 0;
    text += " " + (std::isnan(value.real) ? "nan" : ToString(value));
  }
  return text;
}

std::string Of(Op op, DType dtype, const std::vector<long double>& x,
               const std::vector<long double>& y) {
  return Text(ApplyToEach(op, {Listed(dtype, x), Listed(dtype, y)}));
}

Operand Strong(DType dtype) { return {Ramp(dtype, {1})}; }
Operand Weak(DType dtype) { return {Ramp(dtype, {}), true}; }

std::string_view TypeOf(Op op, const std::vector<Operand>& operands) {
  const std::optional<Array> result = Elementwise(op, operands);
  return result ? model::Name(result->dtype()) : "TypeError";
}

TEST(Reference, HasEveryLoopOfEveryOp) {
  for (const model::OpInfo& info : model::kOps) {
    for (const DType dtype : AllDTypes()) {
      std::vector<Operand> operands(info.arity, Strong(dtype));
      if (info.op == kLdexp) operands[1] = Strong(kInt32);
      const std::string_view result = TypeOf(info.op, operands);

      if (model::HasLoop(info.op, dtype)) {
        EXPECT_EQ(result, model::Name(model::ResultType(info.op, dtype))) << info.name;
      } else if (IsComplex(dtype) && info.typing != model::Typing::kLogical) {
        EXPECT_EQ(result, "TypeError") << info.name;
      }
    }
  }
  EXPECT_THROW(Apply(kSin, FromInteger(kInt8, 1)), std::logic_error);
}

// The known answers that Random123 publishes, each with word 0 in its low half.
TEST(Reference, ThreefryGivesThePublishedAnswers) {
  const auto threefry = [](uint64_t counter, uint64_t key) {
    return static_cast<uint64_t>(
        Apply(kThreefry, FromInteger(kUInt64, counter), FromInteger(kUInt64, key)).integer);
  };

  EXPECT_EQ(threefry(0, 0), 0x99ba4efe'6b200159U);
  EXPECT_EQ(threefry(UINT64_MAX, UINT64_MAX), 0xbb002be7'1cb996fcU);
  EXPECT_EQ(threefry(0x85a308d3'243f6a88, 0x03707344'13198a2e), 0x483df7a0'c4923a9cU);
}

TEST(Reference, NormalQuantilesAreThoseOfTheTables) {
  const auto quantile = [](double p) { return Apply(kNdtri, FromFloat(kFloat64, p)).real; };

  EXPECT_NEAR(quantile(0.975), 1.959963984540054, 1e-15);
  EXPECT_NEAR(quantile(0.3), -0.5244005127080408, 1e-15);
  EXPECT_NEAR(quantile(1e-20), -9.262340089798408, 1e-14);
  EXPECT_EQ(quantile(1), INFINITY);
}

TEST(Reference, NextafterTakesTheNarrowerStepBelowAPowerOfTwo) {
  EXPECT_EQ(Of(kNextafter, kFloat16, {2048, 2048, -2048, INFINITY}, {0, 4096, 0, 0}),
            "float16[4] 2047 2050 -2047 65504");
}

TEST(Reference, IntegersWrapAndDivideTowardsMinusInfinity) {
  EXPECT_EQ(Of(kAdd, kInt8, {127, -128}, {1, -1}), "int8[2] -128 127");
  EXPECT_EQ(Of(kSubtract, kUInt64, {0}, {1}), "uint64[1] 18446744073709551615");
  EXPECT_EQ(Of(kFloorDivide, kInt8, {-11, 11, -128, 5}, {4, -4, -1, 0}), "int8[4] -3 -3 -128 0");
  EXPECT_EQ(Of(kRemainder, kInt8, {-11, 11, -128, 5}, {4, -4, -1, 0}), "int8[4] 1 -1 0 0");
  EXPECT_EQ(Of(kPow, kInt64, {3, 0, 2}, {39, 0, 64}), "int64[3] 4052555153018976267 1 0");
  EXPECT_EQ(Of(kBitwiseLeftShift, kInt8, {1, 1, 1}, {7, 8, -1}), "int8[3] -128 0 0");
  EXPECT_EQ(Of(kBitwiseRightShift, kInt8, {-7, -7, 7}, {1, 100, 100}), "int8[3] -4 -1 0");
  EXPECT_EQ(Of(kAdd, kBool, {1, 1, 0}, {1, 0, 0}), "bool[3] 1 1 0");
}

TEST(Reference, FloatsKeepTheSignOfZeroAndSpreadNan) {
  EXPECT_EQ(Of(kRemainder, kFloat32, {6, -6, -1, 1}, {-2, 2, 3, 0}), "float32[4] -0 0 2 nan");
  EXPECT_EQ(Of(kFloorDivide, kFloat64, {1, -1, 0, 1}, {0.1, INFINITY, -3, 0}),
            "float64[4] 9 -1 -0 inf");
  EXPECT_EQ(Of(kMaximum, kFloat32, {NAN, 1, 1}, {1, NAN, 2}), "float32[3] nan nan 2");
  EXPECT_EQ(Of(kAdd, kFloat16, {2048, 2048, 65504}, {1, 3, 16}), "float16[3] 2048 2052 inf");
}

TEST(Reference, ComplexNumbersMultiplyDivideAndOrder) {
  const Value a = FromFloat(kComplex64, 3, 4);
  const Value b = FromFloat(kComplex64, 1, -2);

  EXPECT_EQ(Text(Array(Apply(kMultiply, a, b))), "complex64[] 11-2j");
  EXPECT_EQ(Text(Array(Apply(kDivide, a, b))), "complex64[] -1+2j");
  EXPECT_EQ(Text(Array(Apply(kAbs, a))), "float32[] 5");
  EXPECT_EQ(Text(Array(Apply(kSqrt, FromFloat(kComplex64, -4, -0.0)))), "complex64[] 0-2j");
  EXPECT_TRUE(IsTrue(Apply(kLess, b, FromFloat(kComplex64, 1, 0))));
  EXPECT_FALSE(IsTrue(Apply(kLess, FromFloat(kComplex64, 0, NAN), a)));
}

TEST(Reference, CastsTruncateSaturateAndRoundOnce) {
  const Array floats = Listed(kFloat64, {-2.9, 1e30, -INFINITY, NAN});
  const Value odd = FromInteger(kInt64, (Wide{1} << 60) + (Wide{1} << 36) + 1);

  EXPECT_EQ(Text(floats.Cast(kInt8)), "int8[4] -2 127 -128 0");
  EXPECT_EQ(Text(floats.Cast(kUInt8)), "uint8[4] 0 255 0 0");
  EXPECT_EQ(Text(floats.Cast(kBool)), "bool[4] 1 1 1 1");
  EXPECT_EQ(Text(Listed(kInt32, {-1, 300}).Cast(kUInt8)), "uint8[2] 255 44");
  EXPECT_EQ(Cast(odd, kFloat32).real, 0x1p60 + 0x1p37);
}

TEST(Reference, Float16HasIeeeBits) {
  const Array halves = Listed(kFloat16, {1, -2, 65504, 0x1p-24, 0x1p-14, INFINITY, -0.0});
  const Array bits = Listed(kUInt16, {0x3c00, 0xc000, 0x7bff, 1, 0x400, 0x7c00, 0x8000});

  EXPECT_EQ(halves.Bytes(), bits.Bytes());
  EXPECT_EQ(Text(Array::FromBytes(kFloat16, bits.shape(), bits.Bytes())), Text(halves));
}

TEST(Reference, PicksNumPysLoops) {
  EXPECT_EQ(TypeOf(kAdd, {Strong(kInt8), Strong(kUInt8)}), "int16");
  EXPECT_EQ(TypeOf(kAdd, {Strong(kInt64), Strong(kUInt64)}), "float64");
  EXPECT_EQ(TypeOf(kAdd, {Strong(kInt32), Strong(kComplex64)}), "complex128");
  EXPECT_EQ(TypeOf(kAtan2, {Strong(kInt8), Strong(kUInt8)}), "float16");
  EXPECT_EQ(TypeOf(kDivide, {Strong(kInt8), Strong(kInt8)}), "float64");
  EXPECT_EQ(TypeOf(kPow, {Strong(kBool), Strong(kBool)}), "int8");
  EXPECT_EQ(TypeOf(kSubtract, {Strong(kBool), Strong(kBool)}), "TypeError");
  EXPECT_EQ(TypeOf(kBitwiseOr, {Strong(kInt64), Strong(kUInt64)}), "TypeError");
  EXPECT_EQ(TypeOf(kAdd, {Strong(kFloat32), Weak(kFloat64)}), "float32");
  EXPECT_EQ(TypeOf(kAdd, {Strong(kInt8), Weak(kFloat64)}), "float64");
  EXPECT_EQ(TypeOf(kAdd, {Strong(kFloat16), Weak(kComplex128)}), "complex64");
}

TEST(Reference, ViewsShareElementsAndAssignmentReadsFirst) {
  const Array matrix = Ramp(kInt8, {2, 3});

  matrix.Slice(1, 2, 3, -1).Assign(matrix);

  EXPECT_EQ(Text(matrix), "int8[2,3] 3 2 1 6 5 4");
  EXPECT_EQ(Text(matrix.Transpose()), "int8[3,2] 3 6 2 5 1 4");
  EXPECT_EQ(Text(matrix.Slice(1, 1, 1).BroadcastTo({1, 2, 2})), "int8[1,2,2] 2 2 5 5");
}

TEST(Reference, ReducesAlongTheGivenAxes) {
  using enum model::ReduceOp;
  const Array matrix = Listed(kInt8, {100, 104, 104, 100, 2, 6}).Reshape({2, 3});
  const auto of = [&](const Reduction& reduction) { return Text(*Reduce(matrix, reduction)); };

  EXPECT_EQ(of({kSum, {0}}), "int64[3] 200 106 110");
  EXPECT_EQ(of({.op = kSum, .axes = {0}, .dtype = kInt8}), "int8[3] -56 106 110");
  EXPECT_EQ(of({.op = kProd, .axes = {1}, .keepdims = true}), "int64[2,1] 1081600 1200");
  EXPECT_EQ(of({kMean, {0}}), "float64[3] 100 53 55");
  EXPECT_EQ(of({kStd, {0}}), "float64[3] 0 51 49");
  EXPECT_EQ(of({.op = kVar, .axes = {0}, .ddof = 1}), "float64[3] 0 5202 4802");
  EXPECT_EQ(of({kArgmax, {0, 1}}), "int64[] 1");
  EXPECT_EQ(of({kMin, {1}}), "int8[2] 100 2");
  EXPECT_EQ(Text(*Reduce(Listed(kFloat32, {1, NAN, 0, NAN}), {kArgmin, {0}})), "int64[] 1");
  EXPECT_EQ(Text(*Reduce(Ramp(kFloat32, {0}), {kMean, {0}})), "float32[] nan");
  EXPECT_FALSE(Reduce(Ramp(kFloat32, {0}), {kMax, {0}}));
}

TEST(Comparison, AllowsFourUlpsToFunctionsAndNoneToArithmetic) {
  const auto above_one = [](int ulps) { return FromFloat(kFloat32, 1 + ulps * 0x1p-23); };
  const Value zero = FromFloat(kFloat32, 0);

  EXPECT_TRUE(Accepts(Apply(kExp, zero), above_one(4)));
  EXPECT_FALSE(Accepts(Apply(kExp, zero), above_one(5)));
  EXPECT_FALSE(Accepts(Apply(kSqrt, above_one(0)), above_one(1)));
  EXPECT_FALSE(Accepts(Apply(kSin, zero), FromFloat(kFloat32, -0.0)));
  EXPECT_FALSE(Accepts(Apply(kExp, zero), FromFloat(kFloat32, NAN)));
  EXPECT_FALSE(Accepts(zero, FromFloat(kFloat64, 0)));
}

TEST(Comparison, RefusesASumInRunsOfAThousand) {
  const Array tenths = Array(FromFloat(kFloat32, 0.1)).BroadcastTo({1024});
  const Value expected = (*Reduce(tenths, {ReduceOp::kSum, {0}}))[0];
  float running = 0;
  for (int i = 0; i < 1024; ++i) running += 0.1F;

  EXPECT_TRUE(Accepts(expected, FromFloat(kFloat32, 0.1F * 1024)));
  EXPECT_FALSE(Accepts(expected, FromFloat(kFloat32, running)));
}

TEST(Comparison, NamesAWrongShapeOrElement) {
  const Array ramp = Ramp(kInt8, {2});

  EXPECT_EQ(Differences(ramp, ramp), "");
  EXPECT_EQ(Differences(ramp, ramp.Reshape({1, 2})), "expected int8[2], got int8[1,2]");
  EXPECT_EQ(Differences(ramp, Listed(kInt8, {1, 3}), {{ramp}}),
            "1 wrong in int8[2]:\n  element 1: expected 2, got 3, from 2");
}

}  // namespace
}  // namespace arrayd::reference
