#include "proto/model/infer.h"

#include <gtest/gtest.h>

#include <cmath>
#include <variant>
#include <vector>

#include "tests/proto/failure.h"
#include "tests/proto/layouts.h"

namespace arrayd::model {
namespace {

using enum DType;
using enum ErrorKind;

// A dtype stands for a vector of it.
using Given = std::variant<DType, Layout, Scalar>;

Scalar Int(int64_t value) { return {value}; }

absl::StatusOr<ElementwiseTyping> Infer(Op op, std::vector<Given> operands,
                                        const std::optional<Layout>& out = {}) {
  std::vector<Argument> arguments;
  for (Given& operand : operands) {
    if (const DType* dtype = std::get_if<DType>(&operand)) operand = Dense(*dtype, {3});
    arguments.push_back({std::get_if<Layout>(&operand), std::get_if<Scalar>(&operand)});
  }
  return InferElementwise(op, arguments, out ? &*out : nullptr);
}

Layout Result(Op op, const std::vector<Given>& operands) {
  return Infer(op, operands).value().result;
}
DType Type(Op op, const std::vector<Given>& operands) { return Result(op, operands).dtype; }

std::pair<DType, DType> ComparedAs(const Given& left, const Given& right) {
  const ElementwiseTyping typing = Infer(Op::kLess, {left, right}).value();
  return {typing.inputs[0], typing.inputs[1]};
}

TEST(InferElementwise, TakesTheFirstLoopToWhichEachOperandCastsSafely) {
  EXPECT_EQ(Type(Op::kAdd, {kBool, kBool}), kBool);
  EXPECT_EQ(Type(Op::kPow, {kBool, kBool}), kInt8);
  EXPECT_EQ(Type(Op::kSin, {kInt8}), kFloat16);
  EXPECT_EQ(Type(Op::kSin, {kInt16}), kFloat32);
  EXPECT_EQ(Type(Op::kHypot, {kInt8, kUInt8}), kFloat16);
  EXPECT_EQ(Type(Op::kDivide, {kInt8, kInt8}), kFloat64);
  EXPECT_EQ(Type(Op::kAbs, {kComplex64}), kFloat32);
  EXPECT_EQ(Type(Op::kLogicalAnd, {kComplex64, Int(1000)}), kBool);
}

TEST(InferElementwise, WeakScalarRaisesTheKindButNotThePrecision) {
  const Scalar i{std::complex<double>(0, 1)};
  EXPECT_EQ(Type(Op::kAdd, {kInt8, Int(1)}), kInt8);
  EXPECT_EQ(Type(Op::kAdd, {kBool, Int(1)}), kInt64);
  EXPECT_EQ(Type(Op::kAdd, {Scalar{2.5}, kFloat16}), kFloat16);
  EXPECT_EQ(Type(Op::kAdd, {kInt8, Scalar{2.5}}), kFloat64);
  EXPECT_EQ(Type(Op::kAdd, {kFloat32, i}), kComplex64);
  EXPECT_EQ(Type(Op::kAdd, {kInt8, i}), kComplex128);
  EXPECT_EQ(Type(Op::kAdd, {kFloat32, Scalar{2.5, kFloat64}}), kFloat64);
  EXPECT_EQ(Result(Op::kAdd, {Int(1), Scalar{2.5}}), Dense(kFloat64, {}));
}

TEST(InferElementwise, WeakIntegerMustFitTheLoop) {
  EXPECT_TRUE(Fails(Infer(Op::kAdd, {kInt8, Int(1000)}), kOverflow, "1000"));
  EXPECT_EQ(Type(Op::kDivide, {kInt8, Int(1000)}), kFloat64);
}

TEST(InferElementwise, IntegersCompareExactly) {
  EXPECT_EQ(ComparedAs(kUInt8, Int(7)), std::pair(kUInt8, kUInt8));
  EXPECT_EQ(ComparedAs(kUInt8, Int(-1)), std::pair(kInt64, kInt64));
  EXPECT_EQ(ComparedAs(kUInt8, Int(1000)), std::pair(kInt64, kInt64));
  EXPECT_EQ(ComparedAs(kUInt64, Int(-1)), std::pair(kUInt64, kInt64));
  EXPECT_EQ(ComparedAs(kInt8, Scalar{UINT64_MAX}), std::pair(kInt64, kUInt64));
  EXPECT_EQ(ComparedAs(kInt8, kUInt64), std::pair(kInt64, kUInt64));
}

TEST(InferElementwise, WherePromotesItsBranchesAndWrapsTheirScalars) {
  const ElementwiseTyping typing = Infer(Op::kWhere, {kFloat64, kUInt8, Int(-1)}).value();

  EXPECT_EQ(typing.inputs, (std::array{kBool, kUInt8, kUInt8}));
  EXPECT_EQ(typing.scalars[2].bytes[0], std::byte{255});
}

TEST(InferElementwise, RefusesOperandsWithoutALoop) {
  EXPECT_TRUE(Fails(Infer(Op::kSubtract, {kBool, kBool}), kType, "bool and bool"));
  EXPECT_TRUE(Fails(Infer(Op::kFloor, {kComplex64}), kType, "complex64"));
  EXPECT_TRUE(Fails(Infer(Op::kBitwiseAnd, {kInt64, kUInt64}), kType, "integer"));
  EXPECT_TRUE(Fails(Infer(Op::kAdd, {kInt8}), kType, "got 1 operands, but takes 2"));
}

TEST(InferElementwise, IntegerTakesNoNegativeScalarPower) {
  EXPECT_TRUE(Fails(Infer(Op::kPow, {kInt32, Int(-2)}), kValue, "power -2"));
  EXPECT_EQ(Type(Op::kPow, {kFloat32, Int(-2)}), kFloat32);
  EXPECT_EQ(Type(Op::kPow, {Dense(kInt32, {0}), Int(-2)}), kInt32);
}

TEST(InferElementwise, ResultKeepsTheOrderThatItsOperandsShare) {
  const Layout c = Dense(kInt8, {2, 3});
  const Layout fortran = Dense(kInt8, {2, 3}, Order::kFortran);
  EXPECT_EQ(Result(Op::kAdd, {fortran, kInt8}), fortran);
  EXPECT_EQ(Result(Op::kAdd, {fortran, c}), c);
  EXPECT_EQ(Result(Op::kAbs, {Layout{kInt8, {2, 3, 4}, {-2, 64, 8}, 2}}).strides, (Dims{1, 8, 2}));
  EXPECT_EQ(Result(Op::kAbs, {Layout{kInt8, {2, 1, 3}, {1, INT64_MIN, 2}}}).strides,
            (Dims{1, 2, 2}));
}

TEST(InferElementwise, RefusesShapesThatClashOrOverflow) {
  const Layout column{kInt8, {1L << 32, 1}, {0, 0}};
  const Layout row{kInt8, {1L << 32}, {0}};
  EXPECT_TRUE(Fails(Infer(Op::kAdd, {kInt8, Dense(kInt8, {4})}), kValue, "[3] and [4]"));
  EXPECT_TRUE(Fails(Infer(Op::kAdd, {column, row}), kValue, "overflows"));
}

TEST(InferElementwise, OutLendsItsShapeAndMustTakeTheResult) {
  const auto negate_into = [](const Layout& out) { return Infer(Op::kNegative, {kFloat64}, out); };
  EXPECT_EQ(negate_into(Dense(kFloat16, {2, 3})).value().result, Dense(kFloat64, {2, 3}));
  EXPECT_TRUE(Fails(negate_into(Dense(kInt64, {3})), kType, "float64 result to int64"));
  EXPECT_TRUE(Fails(negate_into(Dense(kFloat64, {1})), kValue, "output's [1]"));
  EXPECT_TRUE(Fails(negate_into({kFloat64, {3}, {0}}), kValue, "overlap"));
}

TEST(InferCopy, FollowsTheOrderAsked) {
  const Layout fortran = Dense(kInt8, {2, 3}, Order::kFortran);
  EXPECT_EQ(InferCopy(fortran, {kInt32}).value(), Dense(kInt32, {2, 3}, Order::kFortran));
  EXPECT_EQ(InferCopy(fortran, {.order = Order::kAny}).value(), fortran);
  EXPECT_EQ(InferCopy(fortran, {.order = Order::kC}).value(), Dense(kInt8, {2, 3}));
  EXPECT_EQ(InferCopy({kInt8, {2, 3}, {0, 1}}, {}).value(), fortran);
  EXPECT_TRUE(Fails(InferCopy({kInt8, {1L << 62}, {0}}, {kInt64}), kValue, "overflows"));
}

TEST(CheckAssignment, SourceBroadcastsAfterDroppingLeadingOnes) {
  const Layout target = Dense(kInt8, {2, 3});
  const Layout padded = Dense(kFloat64, {1, 1, 3});
  const Layout larger = Dense(kInt8, {2, 2, 3});
  const Scalar big = Int(300);
  EXPECT_TRUE(CheckAssignment(target, {.array = &padded}).ok());
  EXPECT_TRUE(Fails(CheckAssignment(target, {.array = &larger}), kValue, "[2,2,3]"));
  EXPECT_TRUE(Fails(CheckAssignment(target, {.scalar = &big}), kOverflow, "300"));
  EXPECT_TRUE(Fails(CheckAssignment({kInt16, {2}, {0}}, {.scalar = &big}), kValue, "overlap"));
}

TEST(InferReduce, PicksNumPysAccumulatorAndResult) {
  using enum ReduceOp;
  const struct {
    action::Reduce reduce;
    DType source, accumulator, result;
  } cases[] = {
      {{kSum}, kBool, kInt64, kInt64},
      {{kProd}, kUInt8, kUInt64, kUInt64},
      {{.op = kSum, .dtype = kInt8}, kFloat32, kInt8, kInt8},
      {{kMean}, kInt8, kFloat64, kFloat64},
      {{kMean}, kFloat16, kFloat32, kFloat16},
      {{kVar}, kComplex64, kComplex64, kFloat32},
      {{.op = kStd, .ddof = std::nan("")}, kFloat32, kFloat32, kFloat32},
      {{kMax}, kUInt16, kUInt16, kUInt16},
      {{kAll}, kFloat32, kBool, kBool},
      {{kArgmin}, kFloat32, kFloat32, kInt64},
  };
  for (const auto& [reduce, source, accumulator, result] : cases) {
    const ReduceTyping typing = InferReduce(Dense(source, {3}), reduce).value();

    EXPECT_EQ(typing.accumulator, accumulator) << Name(reduce.op);
    EXPECT_EQ(typing.result, Dense(result, {})) << Name(reduce.op);
  }
}

TEST(InferReduce, SortsTheAxesAndKeepsTheSourcesOrder) {
  const Layout cube = Dense(kInt64, {4, 3, 2}, Order::kFortran);
  EXPECT_EQ(InferReduce(cube, {ReduceOp::kSum, Dims{-1, 0}}).value().axes, (Axes{0, 2}));
  EXPECT_EQ(InferReduce(cube, {ReduceOp::kSum, Dims{}}).value().result, cube);
  EXPECT_EQ(InferReduce(cube, {ReduceOp::kSum, Dims{1}, true}).value().result,
            (Layout{kInt64, {4, 1, 2}, {8, 32, 32}}));
  EXPECT_EQ(InferReduce(cube, {ReduceOp::kArgmax, Dims{1}}).value().result, Dense(kInt64, {4, 2}));
}

TEST(InferReduce, RefusesBadAxesAndDTypes) {
  using enum ReduceOp;
  const Layout empty = Dense(kInt8, {0, 3});
  EXPECT_TRUE(InferReduce(empty, {kMin, Dims{1}}).ok());
  EXPECT_TRUE(Fails(InferReduce(empty, {kMin, Dims{0}}), kValue, "axis 0 of [0,3] is empty"));
  EXPECT_TRUE(Fails(InferReduce(empty, {kSum, Dims{2}}), ErrorKind::kAxis, "axis 2"));
  EXPECT_TRUE(Fails(InferReduce(empty, {kSum, Dims{1, -1}}), kValue, "repeat"));
  EXPECT_TRUE(Fails(InferReduce(empty, {kArgmin, Dims{0, 1}}), kType, "one axis"));
  EXPECT_TRUE(Fails(InferReduce(empty, {.op = kAny, .dtype = kInt8}), kType, "no dtype"));
  EXPECT_TRUE(Fails(InferReduce(empty, {.op = kStd, .dtype = kInt8}), kType, "computed in int8"));
}

template <class Routine, class... Operands>
absl::StatusOr<Layout> ResultOf(const Routine& routine, const Operands&... operands) {
  ARRAYD_ASSIGN_OR_RETURN(const RoutineTyping typing, routine.Infer({&operands...}));
  return typing.results[0];
}

TEST(InferSort, PutsTheSortedAxisInnermost) {
  const Layout source = Dense(kInt16, {2, 3, 4});
  EXPECT_EQ(ResultOf(action::Sort{.axis = -1}, source).value(), source);
  EXPECT_EQ(ResultOf(action::Sort{.axis = 0, .positions = true}, source).value(),
            (Layout{kInt64, {2, 3, 4}, {8, 64, 16}}));
  EXPECT_TRUE(Fails(ResultOf(action::Sort{}, Dense(kInt8, {})), ErrorKind::kAxis, "axis 0"));
}

TEST(InferSearch, ComparesInTheCommonDType) {
  const Layout sorted = Dense(kInt8, {5});
  const Layout keys = Dense(kUInt8, {2, 3});
  const RoutineTyping typing = action::Search{}.Infer({&sorted, &keys}).value();
  EXPECT_EQ(typing.operands[1].dtype, kInt16);
  EXPECT_EQ(typing.results[0], Dense(kInt64, {2, 3}));
  EXPECT_TRUE(Fails(ResultOf(action::Search{}, Dense(kInt8, {1L << 62}), Dense(kInt64, {})), kValue,
                    "overflows"));
}

TEST(InferBincount, TakesIntegersAndRealWeights) {
  const Layout bools = Dense(kBool, {5});
  const Layout complexes = Dense(kComplex64, {5});
  EXPECT_EQ(ResultOf(action::Bincount{7}, bools).value(), Dense(kInt64, {7}));
  EXPECT_EQ(ResultOf(action::Bincount{7}, bools, bools).value(), Dense(kFloat64, {7}));
  EXPECT_TRUE(Fails(ResultOf(action::Bincount{7}, Dense(kFloat32, {5})), kType, "not float32"));
  EXPECT_TRUE(Fails(ResultOf(action::Bincount{7}, bools, complexes), kType, "not complex64"));
}

TEST(InferRange, CountsAndTypesAsArange) {
  const RangeTyping down = InferRange(Int(10), Int(0), Int(-3), {}).value();
  EXPECT_EQ(down.range.count, 4);
  EXPECT_EQ(down.first, (Scalar{int64_t{10}, kInt64}));
  EXPECT_EQ(down.second, (Scalar{int64_t{7}, kInt64}));
  EXPECT_EQ(InferRange(Int(0), Int(1), {0.1}, {}).value().range.dtype, kFloat64);
  EXPECT_EQ(InferRange(Int(1), {1.3}, {0.1}, {}).value().range.count, 4);
  EXPECT_EQ(InferRange(Int(0), Int(1), {HUGE_VAL}, {}).value().range.count, 1);
  EXPECT_EQ(InferRange(Int(INT64_MIN), Int(INT64_MAX), Int(1L << 62), {}).value().range.count, 4);
}

TEST(InferRange, OnlyElementsThatExistMustFit) {
  EXPECT_EQ(InferRange(Int(1000), Int(0), Int(1), kInt8).value().range.count, 0);
  EXPECT_EQ(InferRange(Int(127), Int(128), Int(1), kInt8).value().range.count, 1);
  EXPECT_TRUE(Fails(InferRange(Int(127), Int(129), Int(1), kInt8), kOverflow, "128"));
}

TEST(InferRange, RefusesWhatHasNoLength) {
  EXPECT_TRUE(Fails(InferRange(Int(0), Int(3), Int(0), {}), kValue, "step"));
  EXPECT_TRUE(Fails(InferRange(Int(0), {std::nan("")}, Int(1), {}), kValue, "nan"));
  EXPECT_TRUE(Fails(InferRange(Int(INT64_MIN), Int(INT64_MAX), Int(1), {}), kValue, "length"));
  EXPECT_TRUE(Fails(InferRange(Int(0), Int(1L << 62), Int(1), {}), kValue, "overflows"));
  EXPECT_TRUE(Fails(InferRange(Int(0), Int(3), Int(1), kBool), kType, "at most 2"));
}

}  // namespace
}  // namespace arrayd::model
