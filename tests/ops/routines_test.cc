// Indexing and the functions composed of several operations, against answers worked out by hand.
#include <gtest/gtest.h>

#include <complex>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "arrayd/arrayd.h"
#include "tests/ops/ops_fixture.h"

namespace arrayd::ops {
namespace {

using Values = std::vector<int64_t>;

Values Of(const Array& array) { return array.astype(DType::int64).to_vector<int64_t>(); }

testing::AssertionResult Is(const Array& array, const Shape& shape, const Values& values) {
  if (array.shape() == shape && Of(array) == values) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it has shape " << testing::PrintToString(array.shape())
                                     << " and holds " << testing::PrintToString(Of(array));
}

std::optional<ErrorKind> KindThrown(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

std::string MessageThrown(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

#define EXPECT_KIND(kind, ...) EXPECT_EQ(KindThrown([&] { __VA_ARGS__; }), ErrorKind::kind)

class Routines : public testing::Test {
 protected:
  Array List(const Values& values) const { return session_.from_host(values); }
  // 0, 1, 2, ... in C order.
  Array Ramp(const Shape& shape) const {
    int64_t size = 1;
    for (const int64_t extent : shape) size *= extent;
    return session_.arange(size).reshape(shape);
  }

  Session session_ = Connect();
};

TEST_F(Routines, AdjacentIndexArraysKeepTheirPlaceAndPartedOnesComeFirst) {
  const Array a = Ramp({2, 3, 2});
  const Array i = List({-1, 0});

  EXPECT_TRUE(Is(a.slice(Slice{}, i, 1), {2, 2}, {5, 1, 11, 7}));
  EXPECT_TRUE(Is(a.slice(1, Slice{}, i), {2, 3}, {7, 9, 11, 6, 8, 10}));
  EXPECT_TRUE(Is(a.slice(newaxis, ellipsis, i, i), {1, 2, 2}, {5, 0, 11, 6}));
  EXPECT_TRUE(Is(a.slice(Slice{}, i, ellipsis, i), {2, 2}, {5, 11, 0, 6}));
}

TEST_F(Routines, MasksOfAnyRankPickWhereTheyAreTrue) {
  const Array a = Ramp({2, 3});

  EXPECT_TRUE(Is(a.slice(a % 2 == 1), 3, {1, 3, 5}));
  EXPECT_TRUE(Is(a.transpose().slice(a.transpose() > 1), 4, {3, 4, 2, 5}));
  EXPECT_TRUE(Is(a.slice(Slice{}, List({1, 0, 1}) == 1), {2, 2}, {0, 2, 3, 5}));
  EXPECT_TRUE(Is(a.slice(a.sum() > 0, 1), {1, 3}, {3, 4, 5}));
  EXPECT_TRUE(Is(a.slice(false), {0, 2, 3}, {}));
  EXPECT_KIND(index, a.slice(List({1, 0, 1}) == 1));
  EXPECT_KIND(index, a.slice(session_.zeros(1)));
}

TEST_F(Routines, AStoredMaskIsReadWhereItLies) {
  const Array a = List({4, 5, 6});
  const Array stored = List({0, 0, 1, 0, 1}) == 1;
  const Array mask = stored.slice(Slice{.start = 2});
  stored.wait();
  const int64_t before = session_.stats().at("buffers_allocated");

  const Array picked = a.slice(mask);
  const Array positions = flatnonzero(mask);
  picked.wait();

  EXPECT_EQ(session_.stats().at("buffers_allocated") - before, 3) << "one count and two results";
  mask.assign({0}, false);
  EXPECT_TRUE(Is(picked, 2, {4, 6}));
  EXPECT_TRUE(Is(positions, 2, {0, 2}));
}

TEST_F(Routines, AssignmentBroadcastsTheValueToWhatAReadWouldGive) {
  const Array a = Ramp({2, 3});

  a.assign({Slice{}, List({2, 0})}, List({10, 20}).reshape({2, 1}));
  EXPECT_TRUE(Is(a, {2, 3}, {10, 1, 10, 20, 4, 20}));
  a.assign({a < 5}, List({-1, -2}));
  EXPECT_TRUE(Is(a, {2, 3}, {10, -1, 10, 20, -2, 20}));
  a.assign({1, 1}, 7);
  a.assign({List({0, 0}), 0}, List({8, 9}));
  EXPECT_TRUE(Is(a, {2, 3}, {9, -1, 10, 20, 7, 20}));
  EXPECT_KIND(value, a.assign({a > 0}, List({1, 2})));
}

TEST_F(Routines, IndexingByArraysOfNoAxesAndFillingThroughAMaskFetchNothing) {
  const Array a = Ramp({2, 3});

  const Array element = a.slice(a.slice(0, 1), a.slice(0, 2));
  a.assign({a > 3}, -1);
  a.assign({a == 0}, List({9}));
  a.assign({Slice{}, List({0, 1, 0}) == 1}, List({7, 8}).reshape({2, 1}));

  EXPECT_EQ(session_.stats().at("bytes_downloaded"), 0);
  EXPECT_TRUE(element.is_snapshot());
  EXPECT_EQ(element.item<int64_t>(), 5);
  EXPECT_TRUE(Is(a, {2, 3}, {9, 7, 2, 3, 8, -1}));
}

TEST_F(Routines, AnIndexOutOfRangeFailsTheReadAndNamesTheUsersAxis) {
  const Array picked = Ramp({2, 3}).slice(Slice{}, List({0, 3}));

  EXPECT_KIND(index, picked.wait());
  EXPECT_EQ(MessageThrown([&] { picked.wait(); }),
            "take: index 3 is out of bounds for axis 1 with size 3");
}

TEST_F(Routines, AFailedPutChangesNothingAndIsThrownOnce) {
  const Array a = Ramp({2, 3});
  for (const Array& target : {a, a.transpose()}) {
    target.put(List({0, 6}), -1);

    EXPECT_TRUE(MessageThrown([&] {
                  a.wait();
                }).ends_with("index 6 is out of bounds for axis 0 with size 6"));
    EXPECT_TRUE(Is(a, {2, 3}, {0, 1, 2, 3, 4, 5}));
  }
}

TEST_F(Routines, TakeFollowsItsAxisModeAndOut) {
  const Array a = Ramp({2, 3});
  const Array out = session_.zeros({2, 2}, DType::int64);

  EXPECT_TRUE(Is(a.transpose().take(List({1, -1})), 2, {3, 5}));
  EXPECT_TRUE(a.take(List({4, -1}), 1, IndexMode::wrap, out).is(out));
  EXPECT_TRUE(Is(out, {2, 2}, {1, 2, 4, 5}));
  EXPECT_TRUE(Is(a.take(List({4, -1}), -1, IndexMode::clip), {2, 2}, {2, 0, 5, 3}));
  EXPECT_KIND(index, a.take(6));
  EXPECT_KIND(type, a.take(session_.zeros(1)));
  EXPECT_KIND(value, a.take(List({1}), 1, IndexMode::raise, out));
}

TEST_F(Routines, PutCountsInCOrderAndRepeatsAShortListOfValues) {
  const Array a = Ramp({2, 3});

  a.put(List({7, -1, 2}), List({10, 20}), IndexMode::wrap);
  EXPECT_TRUE(Is(a, {2, 3}, {0, 10, 10, 3, 4, 20}));
  a.transpose().put(List({1, -2}), -5);
  a.put(List({-3, 9}), List({6, 7, 8}), IndexMode::clip);
  EXPECT_TRUE(Is(a, {2, 3}, {6, 10, -5, -5, 4, 7}));
}

TEST_F(Routines, NonzeroGivesPositionsAlongEachAxis) {
  const std::vector<Array> found = List({0, 4, 0, -1, 0, 2}).reshape({2, 3}).nonzero();

  ASSERT_EQ(found.size(), 2);
  EXPECT_TRUE(Is(found[0], 3, {0, 1, 1}));
  EXPECT_TRUE(Is(found[1], 3, {1, 0, 2}));
}

TEST_F(Routines, RepeatFetchesOnlyTheTotalAndTheLeastCount) {
  const Array repeated = Ramp(5).repeat(List({0, 2, 0, 3, 0}));

  EXPECT_EQ(session_.stats().at("bytes_downloaded"), 16);
  EXPECT_TRUE(Is(repeated, 5, {1, 1, 3, 3, 3}));
  EXPECT_TRUE(Is(Ramp({2, 2}).repeat(2, 0), {4, 2}, {0, 1, 0, 1, 2, 3, 2, 3}));
  EXPECT_KIND(value, Ramp(2).repeat(List({3, -1})));
  EXPECT_KIND(value, Ramp(2).repeat(List({INT64_MAX, 1})));
}

TEST_F(Routines, RavelSharesMemoryWhereTheOrderAllowsAndFlattenNeverDoes) {
  const Array t = Ramp({2, 3}).transpose();

  EXPECT_TRUE(Is(t.ravel(), 6, {0, 3, 1, 4, 2, 5}));
  for (const Order order : {Order::fortran, Order::any, Order::keep}) {
    EXPECT_TRUE(Is(t.flatten(order), 6, {0, 1, 2, 3, 4, 5}));
    EXPECT_EQ(t.ravel(order).buffer(), t.buffer());
    EXPECT_NE(t.flatten(order).buffer().id, t.buffer().id);
  }
  EXPECT_EQ(t.slice(1).buffer().nbytes, 48);
  EXPECT_EQ(t.slice(1).address(), t.address() + 8);
  EXPECT_TRUE(t.astype(DType::int64, Order::any, false).is(t));
  EXPECT_FALSE(t.astype(DType::int64, Order::c, false).is(t));
}

TEST_F(Routines, AxesAreAddedDroppedFlippedAndRolled) {
  const Array a = Ramp({2, 3});
  const Array padded = expand_dims(a, {0, -1});

  EXPECT_EQ(padded.shape(), Shape(1, 2, 3, 1));
  EXPECT_EQ(padded.squeeze().shape(), Shape(2, 3));
  EXPECT_EQ(padded.squeeze(-1).shape(), Shape(1, 2, 3));
  EXPECT_KIND(value, padded.squeeze(1));
  EXPECT_TRUE(Is(flip(a, 1), {2, 3}, {2, 1, 0, 5, 4, 3}));
  EXPECT_TRUE(Is(roll(a, -7), {2, 3}, {1, 2, 3, 4, 5, 0}));
  EXPECT_TRUE(Is(roll(a, 1, {0, 1}), {2, 3}, {5, 3, 4, 2, 0, 1}));
}

TEST_F(Routines, TheHalvesOfComplexNumbersAreViews) {
  using Complex = std::complex<float>;
  const Array z = session_.from_host(std::vector<Complex>{{1, 2}, {3, 4}});

  z.imag().copy_from(z.real());

  EXPECT_EQ(z.to_vector<Complex>(), (std::vector<Complex>{{1, 1}, {3, 3}}));
  EXPECT_TRUE(Is(Ramp(2).imag(), 2, {0, 0}));
  EXPECT_FALSE(Ramp(2).imag().is_writable());
  EXPECT_KIND(value, Ramp(2).imag().fill(1));
}

TEST_F(Routines, ArraysLikeAnotherKeepItsOrderOfAxes) {
  const Array prototype = Ramp({2, 3, 4}).transpose({1, 0, 2});

  EXPECT_EQ(empty_like(prototype).strides(), Strides(32, 96, 8));
  EXPECT_EQ(zeros_like(prototype, {.dtype = DType::int8, .order = Order::c}).strides(),
            Strides(8, 4, 1));
  EXPECT_TRUE(Is(ones_like(prototype, {.shape = Shape(2)}), 2, {1, 1}));
  EXPECT_TRUE(Is(full_like(Ramp({2, 2}), List({7, 8})), {2, 2}, {7, 8, 7, 8}));
}

TEST_F(Routines, DotPairsEveryRowWithEveryMatrixWhereMatmulBroadcasts) {
  const Array a = Ramp({2, 2});
  const Array b = Ramp({2, 2, 1});

  EXPECT_TRUE(Is(matmul(a, b), {2, 2, 1}, {1, 3, 3, 13}));
  EXPECT_TRUE(Is(dot(a + 1, b), {2, 2, 1}, {2, 8, 4, 18}));
  EXPECT_EQ(dot(a.astype(DType::int8), 2).dtype(), DType::int64);
  EXPECT_KIND(value, a.dot(a, session_.zeros({2, 2})));
  EXPECT_KIND(value, matmul(Ramp({1, 2}), a, a));
  EXPECT_TRUE(Is(matmul(a, a, a), {2, 2}, {2, 3, 6, 11}));
}

TEST_F(Routines, AReductionWritesToOutAndIsAsWideAsOut) {
  const Array a = Ramp({2, 3});
  const Array total = session_.zeros({});

  a.max(0, {}, a.slice(0));
  session_.from_host(std::vector<float>{16'777'216, 1}).sum({}, {}, total);

  EXPECT_TRUE(Is(a, {2, 3}, {3, 4, 5, 3, 4, 5}));
  EXPECT_EQ(total.item<double>(), 16'777'217);
  EXPECT_KIND(value, a.sum(0, {}, a));
  EXPECT_KIND(type, a.argmax({}, {}, total));
}

TEST_F(Routines, ATypedArrayCountsElementsAndSharesItsBuffer) {
  EXPECT_EQ(TypedArray<float>().size(), 0);
  EXPECT_EQ(TypedArray<float>().ndim(), 0);
  const auto flat = TypedArray<int64_t>::uninitialized(session_, 6);
  const TypedArray<int64_t> column = flat.reshape({2, 3}).slice(Slice{}, 1);

  flat.write_from(Values{1, 2, 3, 4, 5, 6});

  EXPECT_EQ(column.to_host(), (Values{2, 5}));
  EXPECT_EQ(column.strides(), Strides(3));
  EXPECT_EQ(column.offset(), 1);
  EXPECT_EQ(column.buffer(), flat.buffer());
  EXPECT_KIND(type, TypedArray<float>{flat.array()});
  EXPECT_KIND(value, flat.write_from(Values{1}));
}

TEST_F(Routines, VectorsAreIndexedWholeAndViewedByComponent) {
  using vec::long3;
  using vec::make_long3;
  const std::vector<long3> host = {make_long3(1, 2, 3), make_long3(4, 5, 6)};
  const auto points = TypedArray<long3>::from_host(session_, 2, host);

  points.assign({0}, make_long3(7, 8, 9));
  points.component("y").array() += 10;

  EXPECT_EQ(points.shape(), Shape(2));
  EXPECT_EQ(points.slice(ellipsis, List({1, 0})).to_host(),
            (std::vector<long3>{{4, 15, 6}, {7, 18, 9}}));
  EXPECT_EQ(points.component("z").strides(), Strides(3));
  EXPECT_KIND(value, points.component("w"));
  EXPECT_KIND(index, points.slice(0, 0));
  EXPECT_KIND(value, TypedArray<vec::long2>{points.array().slice(Slice{}, Slice{1})});
  EXPECT_EQ(vec::types().size(), 48);
}

TEST_F(Routines, APoolCountsItsArraysAndTheirResultsAndHoldsThemToItsLimit) {
  const Pool pool = session_.pool("scratch", 20'000);
  const Array a = session_.from_host(Values(1024, 1), 1024, Order::c, pool);
  const Array outside = session_.from_host(Values(1024, 2));
  const Array sum = outside + a;

  sum.wait();
  EXPECT_EQ(pool.stats().at("bytes_in_use"), 16'384);
  EXPECT_EQ(pool.stats().at("bytes_limit"), 20'000);
  EXPECT_KIND(memory, session_.ones(1024, DType::int64, Order::c, pool).wait());
  EXPECT_NE(MessageThrown([&] { (sum + a).wait(); }).find("scratch"), std::string::npos);
  EXPECT_NO_THROW((outside + outside).wait());
  EXPECT_KIND(value, Connect().zeros(1, DType::int64, Order::c, pool));
}

}  // namespace
}  // namespace arrayd::ops
