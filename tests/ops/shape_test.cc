// Making arrays, viewing them and assigning to them.
#include <gtest/gtest.h>

#include <algorithm>
#include <complex>
#include <utility>
#include <vector>

#include "tests/ops/ops_fixture.h"
#include "tests/ops/twin.h"
#include "tests/reference/gtest_support.h"
#include "tests/reference/samples.h"

namespace arrayd::ops {
namespace {

using enum model::DType;
using reference::FromFloat;
using reference::FromInteger;
using reference::Listed;
using reference::Samples;

reference::Array Filled(const reference::Value& value, const reference::Shape& shape) {
  return reference::Array(value).BroadcastTo(shape);
}

using Creation = OverEachDType;
INSTANTIATE_TEST_SUITE_P(Ops, Creation, testing::ValuesIn(TransportsAndDTypes()),
                         NameOfTransportAndDType);

TEST_P(Creation, FillsAnyShapeInEitherOrder) {
  const DType dtype = Public(dtype_);
  const reference::Value value = FromFloat(dtype_, 2.7, -1);
  const Scalar typed = *Input::Typed(value).actual().scalar();
  for (const reference::Shape& shape : std::vector<reference::Shape>{{}, {0, 3}, {5, 3, 7}}) {
    for (const Order order : {Order::c, Order::fortran}) {
      const Array empty = session_.empty(shape, dtype, order);

      EXPECT_EQ(empty.dtype(), dtype);
      EXPECT_EQ(empty.shape(), shape);
      EXPECT_EQ(std::ssize(BytesOf(empty)), reference::SizeOf(shape) * model::SizeOf(dtype_));
      EXPECT_TRUE(order == Order::c ? empty.is_c_contiguous() : empty.is_f_contiguous());
      EXPECT_NO_FAULTS(
          Compare(session_.zeros(shape, dtype, order), Filled(FromInteger(dtype_, 0), shape)));
      EXPECT_NO_FAULTS(
          Compare(session_.ones(shape, dtype, order), Filled(FromInteger(dtype_, 1), shape)));
      EXPECT_NO_FAULTS(Compare(session_.full(shape, typed, {}, order), Filled(value, shape)));
    }
  }
}

TEST_P(Creation, AnEmptyArrayHoldsNothingOfAnEarlierOne) {
  const reference::Array secret = reference::ModestSamples(dtype_, {4096}, 1);
  Upload(session_, secret).wait();

  EXPECT_NE(BytesOf(session_.empty({4096}, Public(dtype_))), secret.Bytes());
}

TEST_P(Creation, ARangeCountsUpOrDown) {
  const DType dtype = Public(dtype_);

  EXPECT_NO_FAULTS(Compare(session_.arange(2, dtype), Listed(dtype_, {0, 1})));
  EXPECT_NO_FAULTS(Compare(session_.arange(5, 5, 1, dtype), Listed(dtype_, {})));
  if (dtype_ == kBool) {
    EXPECT_EQ(ErrorOf([&] { session_.arange(3, dtype); }), ErrorKind::type);
    return;
  }
  // Long enough for the narrow integers to wrap.
  EXPECT_NO_FAULTS(Compare(session_.arange(1, 1032, 1, dtype), reference::Ramp(dtype_, {1031})));
  EXPECT_NO_FAULTS(Compare(session_.arange(20, 3, -6, dtype), Listed(dtype_, {20, 14, 8})));
}

using Views = OverEachDType;
INSTANTIATE_TEST_SUITE_P(Ops, Views, testing::ValuesIn(TransportsAndDTypes()),
                         NameOfTransportAndDType);

TEST_P(Views, TransposeReordersTheAxes) {
  const reference::Array values = Samples(dtype_, {3, 4, 5}, 1);
  for (const Twin& source : {Twin::Dense(session_, values), Twin::Strided(session_, values)}) {
    EXPECT_NO_FAULTS(source.Transpose().Compare());
    std::vector<int> axes = {0, 1, 2};
    do {
      if (!Sampled(6)) continue;
      EXPECT_NO_FAULTS(Compare(source.actual.transpose({axes[0], axes[1] - 3, axes[2]}),
                               values.Transpose(axes)));
    } while (std::next_permutation(axes.begin(), axes.end()));
  }
  EXPECT_NO_FAULTS(Twin::Dense(session_, Samples(dtype_, {}, 1)).Transpose().Compare());
  EXPECT_NO_FAULTS(Twin::Dense(session_, Samples(dtype_, {2, 0}, 1)).Transpose().Compare());
}

TEST_P(Views, ReshapeKeepsTheOrderOfTheElements) {
  const reference::Array values = Samples(dtype_, {3, 4, 5}, 1);
  for (const Twin& source :
       {Twin::Dense(session_, values), Twin::Strided(session_, values),
        Twin::Dense(session_, Samples(dtype_, {4, 1}, 2)).BroadcastTo(values.shape())}) {
    if (!Sampled(3)) continue;
    const auto& [actual, expected] = source;
    EXPECT_NO_FAULTS(Compare(actual.reshape({-1}), expected.Reshape({60})));
    EXPECT_NO_FAULTS(Compare(actual.reshape({3, 2, 1, -1, 5}), expected.Reshape({3, 2, 1, 2, 5})));
    EXPECT_NO_FAULTS(Compare(actual.reshape({6, 10}, Order::fortran),
                             expected.Transpose().Reshape({10, 6}).Transpose()));
  }
  const reference::Array one = Samples(dtype_, {}, 3);
  EXPECT_NO_FAULTS(Compare(Upload(session_, one).reshape({1, 1}), one.Reshape({1, 1})));
  EXPECT_NO_FAULTS(Compare(session_.ones({0, 4}, Public(dtype_)).reshape({2, -1, 1}),
                           Samples(dtype_, {2, 0, 1}, 1)));
}

TEST_P(Views, SlicesFollowPython) {
  const reference::Array values = Samples(dtype_, {6, 7}, 1);
  const std::vector<std::pair<std::vector<Index>, reference::Array>> cases = {
      {{}, values},
      {{2}, values.Slice(0, 2, 1).Reshape({7})},
      {{-1, 3}, reference::Array(values[38])},
      {{Slice{1, -1}}, values.Slice(0, 1, 4)},
      {{Slice{-99, 99, 4}, Slice{.step = -3}}, values.Slice(0, 0, 2, 4).Slice(1, 6, 3, -3)},
      {{Slice{4, 0, -2}, -2}, values.Slice(0, 4, 2, -2).Slice(1, 5, 1).Reshape({2})},
      {{ellipsis, newaxis, Slice{5}}, values.Slice(1, 5, 2).Reshape({6, 1, 2})},
      {{Slice{4, 2}}, values.Slice(0, 0, 0)},
      {{Slice{}, Slice{99}}, values.Slice(1, 0, 0)}};
  for (const Twin& source : {Twin::Dense(session_, values), Twin::Strided(session_, values)}) {
    for (const auto& [indices, expected] : cases) {
      if (Sampled(4)) EXPECT_NO_FAULTS(Compare(source.actual.slice(indices), expected));
    }
  }
}

TEST_P(Views, ACopyInAnyOrderDoesNotSeeLaterWrites) {
  const reference::Array values = Samples(dtype_, {5, 7}, 1);
  for (const Order order : {Order::c, Order::fortran, Order::keep, Order::any}) {
    if (!Sampled(4)) continue;
    const Array source = Twin::Strided(session_, values).actual;

    const Array copy = source.copy(order);
    source.fill(true);

    EXPECT_NO_FAULTS(Compare(copy, values));
    EXPECT_EQ(copy.is_f_contiguous(), order == Order::fortran || order == Order::keep);
  }
}

TEST_P(Views, AssignmentBroadcastsCastsAndWritesNothingElse) {
  for (const model::DType from : reference::AllDTypes()) {
    for (const reference::Shape& shape : std::vector<reference::Shape>{{4, 3}, {3}, {4, 1}, {}}) {
      if (!Sampled(20)) continue;
      const Twin whole = Twin::Dense(session_, Samples(dtype_, {6, 7}, 1));
      const Twin target = whole.Slice(0, 4, 4, -1).Slice(1, 1, 3, 2);
      const Twin source = Twin::Strided(session_, Samples(from, shape, 2));

      target.actual.copy_from(source.actual);
      target.expected.Assign(source.expected);

      EXPECT_NO_FAULTS(whole.Compare()) << " from " << Input(source).Describe();
    }
  }
}

TEST_P(Views, AScalarFillsARowAnElementOrNothing) {
  const Twin whole = Twin::Dense(session_, Samples(dtype_, {3, 4}, 1));

  whole.actual.slice(1).fill(7);
  whole.actual.slice(2, 3, ellipsis).fill(0);
  whole.actual.slice(Slice{0, 0}).fill(9);
  whole.expected.Slice(0, 1, 1).Assign(Listed(dtype_, {7}));
  whole.expected[11] = FromInteger(dtype_, 0);

  EXPECT_NO_FAULTS(whole.Compare());
}

TEST_P(Views, AssignmentBetweenOverlappingViewsReadsBeforeItWrites) {
  const Twin whole = Twin::Dense(session_, Samples(dtype_, {67, 67}, 1));
  const std::vector<std::pair<Twin, Twin>> targets_and_sources = {
      {whole.Slice(0, 1, 66), whole.Slice(0, 0, 66)},
      {whole.Slice(1, 0, 66), whole.Slice(1, 1, 66)},
      {whole, whole.Transpose()},
      {whole, whole.Slice(0, 66, 67, -1)},
      {whole, whole},
      {whole, whole.Slice(1, 30, 1).Transpose()}};
  for (const auto& [target, source] : targets_and_sources) {
    if (!Sampled(3)) continue;
    target.actual.copy_from(source.actual);
    target.expected.Assign(source.expected);

    EXPECT_NO_FAULTS(whole.Compare());
  }
}

using Shapes = OverEachTransport;
INSTANTIATE_TEST_SUITE_P(Ops, Shapes, testing::ValuesIn(Transports()), NameOfTransport);

TEST_P(Shapes, AWeakValuePicksTheWidestDTypeOfItsKind) {
  EXPECT_NO_FAULTS(Compare(session_.full({2}, true), Listed(kBool, {1, 1})));
  EXPECT_NO_FAULTS(Compare(session_.full({2}, -3), Listed(kInt64, {-3, -3})));
  EXPECT_NO_FAULTS(Compare(session_.full({2}, -0.0), Listed(kFloat64, {-0.0, -0.0})));
  EXPECT_NO_FAULTS(Compare(session_.full({1}, std::complex(1.0F)), Listed(kComplex128, {1})));
  EXPECT_NO_FAULTS(Compare(session_.arange(2), Listed(kInt64, {0, 1})));
  EXPECT_NO_FAULTS(Compare(session_.arange(1.5), Listed(kFloat64, {0, 1})));
}

TEST_P(Shapes, AFloatRangeStepsByTheDifferenceOfItsFirstTwoElements) {
  const std::vector<float> range = session_.arange(1, 9, 0.1, DType::float32).to_vector<float>();

  ASSERT_EQ(range.size(), 80U);
  for (int i = 0; i < 80; ++i) EXPECT_EQ(range[i], 1 + i * (1.1F - 1)) << i;
}

TEST_P(Shapes, AViewOfARangeThatWasNeverStoredHasItsElements) {
  const Array cube = session_.arange(1, 61).reshape({3, 4, 5});

  EXPECT_NO_FAULTS(Compare(cube.transpose().slice(Slice{.step = -2}, 1) + 0,
                           Listed(kInt64, {10, 30, 50, 8, 28, 48, 6, 26, 46}).Reshape({3, 3})));
}

TEST_P(Shapes, AReshapeIsAViewOnlyWhereStridesAllowIt) {
  const Array matrix = session_.zeros({2, 3}, DType::int32);

  matrix.reshape({3, 2}).slice(1).fill(1);
  matrix.transpose().reshape({6}).fill(2);

  EXPECT_EQ(matrix.to_vector<int32_t>(), (std::vector{0, 0, 1, 1, 0, 0}));
}

TEST_P(Shapes, AViewAsAnotherDTypeSharesTheBytes) {
  const Array words = session_.ones({2}, DType::float32) * 2;
  const Array bytes = words.view(DType::uint8);

  const Array before = bytes + 1;
  bytes.slice(Slice{7}).fill(0xc0);

  EXPECT_NO_FAULTS(Compare(before, Listed(kUInt8, {1, 1, 1, 0x41, 1, 1, 1, 0x41})));
  EXPECT_NO_FAULTS(Compare(words, Listed(kFloat32, {2, -2})));
  EXPECT_EQ(bytes.view(DType::bool_).sum().item<int64_t>(), 2);
}

TEST_P(Shapes, AnArrayOfTheHighestRankComputes) {
  reference::Shape shape(32, 1);
  for (int axis = 0; axis < 32; axis += 4) shape[axis] = 2;
  const Twin x = Twin::Dense(session_, Samples(kInt16, shape, 1));

  EXPECT_NO_FAULTS(CheckFunction(model::Op::kAdd, {x, x.Transpose()}));
  EXPECT_EQ(ErrorOf([&] { x.actual.slice(newaxis); }), ErrorKind::index);
}

TEST_P(Shapes, BadShapesAndIndicesAreThrownAtTheCall) {
  const Array matrix = session_.ones({2, 3}, DType::uint8);

  EXPECT_EQ(ErrorOf([&] { session_.zeros({2, -1}); }), ErrorKind::value);
  EXPECT_EQ(ErrorOf([&] { matrix.reshape({4, -1}); }), ErrorKind::value);
  EXPECT_EQ(ErrorOf([&] { matrix.transpose({0, 0}); }), ErrorKind::value);
  EXPECT_EQ(ErrorOf([&] { matrix.slice(2); }), ErrorKind::index);
  EXPECT_EQ(ErrorOf([&] { matrix.slice(Slice{.step = 0}); }), ErrorKind::value);
  EXPECT_EQ(ErrorOf([&] { matrix.copy_from(matrix.transpose()); }), ErrorKind::value);
  EXPECT_EQ(ErrorOf([&] { matrix.fill(-1); }), ErrorKind::overflow);
  EXPECT_EQ(matrix.sum().item<uint64_t>(), 6U);
}

}  // namespace
}  // namespace arrayd::ops
