#include "proto/model/views.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "tests/proto/failure.h"
#include "tests/proto/layouts.h"

namespace arrayd::model {
namespace {

using enum DType;
using enum ErrorKind;
using Indices = std::vector<Index>;

// The positions that Python's slice picks, found by testing each in turn.
std::vector<int64_t> Picked(const Slice& slice, int64_t extent) {
  const auto absolute = [&](int64_t bound) { return bound < 0 ? bound + extent : bound; };
  const bool forwards = slice.step > 0;
  std::vector<int64_t> positions;
  int64_t passed = 0;
  for (int64_t n = 0; n < extent; ++n) {
    const int64_t i = forwards ? n : extent - 1 - n;
    if (slice.start && (forwards ? i < absolute(*slice.start) : i > absolute(*slice.start)))
      continue;
    if (slice.stop && (forwards ? i >= absolute(*slice.stop) : i <= absolute(*slice.stop))) break;
    if (passed++ % slice.step == 0) positions.push_back(i);
  }
  return positions;
}

// Whether any strides lay `shape` over `addresses`. Each is forced by one step along its axis.
bool HasStrides(const std::vector<int64_t>& addresses, const Dims& shape, Order order) {
  Layout forced = Dense(kInt8, shape, order);
  forced.offset = addresses[0];
  for (int axis = 0; axis < forced.rank(); ++axis) {
    if (shape[axis] > 1) forced.strides[axis] = addresses[forced.strides[axis]] - addresses[0];
  }
  return Addresses(forced, order) == addresses;
}

Dims RandomFactors(std::mt19937& random, int64_t size) {
  Dims factors;
  while (size > 1) {
    if (const int64_t factor = Between(random, 1, size); size % factor == 0) {
      factors.push_back(factor);
      size /= factor;
    }
  }
  return factors;
}

TEST(Sliced, PicksWhatPythonPicksForAnyBoundsAndStep) {
  std::vector<std::optional<int64_t>> bounds = {std::nullopt, INT64_MIN, INT64_MAX};
  for (int64_t bound = -6; bound <= 6; ++bound) bounds.emplace_back(bound);
  for (int64_t extent : {0, 1, 5}) {
    const Layout line{kInt32, {extent}, {-4}, 16};
    for (int64_t step : {INT64_MIN, -3L, -1L, 1L, 2L, INT64_MAX}) {
      for (const auto& start : bounds) {
        for (const auto& stop : bounds) {
          const Slice slice{start, stop, step};
          std::vector<int64_t> expected = Picked(slice, extent);
          for (int64_t& position : expected) position = 16 - 4 * position;

          const Layout view = Sliced(line, Indices{slice}).value();

          ASSERT_EQ(Addresses(view), expected);
          ASSERT_TRUE(CheckLayout(view, 20).ok());
        }
      }
    }
  }
}

TEST(Sliced, EllipsisStandsForTheUnindexedAxes) {
  const Layout cube = Dense(kInt32, {2, 3, 4});
  EXPECT_EQ(Sliced(cube, Indices{-1, NewAxis{}, Ellipsis{}, Slice{1, {}, 2}}).value(),
            (Layout{kInt32, {1, 3, 2}, {0, 16, 8}, 52}));
  EXPECT_EQ(Sliced(cube, Indices{1}).value(), (Layout{kInt32, {3, 4}, {16, 4}, 48}));
}

TEST(Sliced, ViewOfAnEmptyArrayStaysInItsBuffer) {
  const Layout empty{kInt8, {9, 0}, {INT64_MAX, 1}};
  EXPECT_TRUE(CheckLayout(Sliced(empty, Indices{8}).value(), 0).ok());
  EXPECT_TRUE(CheckLayout(Sliced(empty, Indices{Slice{.step = -2}}).value(), 0).ok());
}

TEST(Sliced, RefusesAsNumPyDoes) {
  const Layout line = Dense(kInt8, {3});
  EXPECT_TRUE(Fails(Sliced(line, Indices{3}), kIndex, "index 3 is out of bounds for axis 0"));
  EXPECT_TRUE(Fails(Sliced(line, Indices{INT64_MIN}), kIndex, "out of bounds"));
  EXPECT_TRUE(Fails(Sliced(line, Indices{0, Slice{}}), kIndex, "too many indices"));
  EXPECT_TRUE(Fails(Sliced(line, Indices{Ellipsis{}, Ellipsis{}}), kIndex, "one ellipsis"));
  EXPECT_TRUE(Fails(Sliced(line, Indices(kMaxRank, NewAxis{})), kIndex, "rank 33"));
  EXPECT_TRUE(Fails(Sliced(line, Indices{Slice{.step = 0}}), kValue, "step"));
}

TEST(PicksOneElement, NeedsAnIntegerForEachAxisAndNothingElse) {
  const Layout grid = Dense(kInt8, {2, 2});
  EXPECT_TRUE(PicksOneElement(grid, Indices{0, 1}));
  EXPECT_FALSE(PicksOneElement(grid, Indices{0}));
  EXPECT_FALSE(PicksOneElement(grid, Indices{0, Slice{}}));
  EXPECT_FALSE(PicksOneElement(grid, Indices{0, 1, Ellipsis{}}));
}

TEST(Transposed, TakesAPermutationOrReverses) {
  const Layout cube = Dense(kInt8, {2, 3, 4});
  EXPECT_EQ(Transposed(cube, {}).value(), (Layout{kInt8, {4, 3, 2}, {1, 4, 12}}));
  EXPECT_EQ(Transposed(cube, Dims{1, -1, 0}).value(), (Layout{kInt8, {3, 4, 2}, {4, 1, 12}}));
  EXPECT_TRUE(Fails(Transposed(cube, Dims{0, 1}), kValue, "each axis of [2,3,4] once"));
  EXPECT_TRUE(Fails(Transposed(cube, Dims{0, 1, -2}), kValue, "once"));
  EXPECT_TRUE(Fails(Transposed(cube, Dims{0, 1, INT64_MIN}), kAxis, "rank 3"));
}

TEST(Reshaped, IsAViewOfTheSameElementsExactlyWhenStridesExist) {
  std::mt19937 random(5);
  int copies = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Layout source = trial % 2 == 0 ? RandomView(random, Dense(kInt16, {4, 6, 2}))
                                         : RandomLayout(random, kInt16);
    const Order order = trial % 3 == 0 ? Order::kFortran : Order::kC;
    const Dims shape = RandomFactors(random, source.size());
    const std::vector<int64_t> addresses = Addresses(source, order);

    const Reshaping result = Reshaped(source, shape, order).value();

    ASSERT_EQ(!result.copy_first, HasStrides(addresses, shape, order));
    if (result.copy_first) {
      ++copies;
      ASSERT_EQ(result.copy_first, order);
      ASSERT_EQ(result.layout, Dense(kInt16, shape, order));
    } else {
      ASSERT_EQ(Addresses(result.layout, order), addresses);
      ASSERT_TRUE(CheckLayout(result.layout, kRandomBufferBytes).ok());
    }
  }
  EXPECT_GT(copies, 400);
  EXPECT_LT(copies, 1600);
}

TEST(Reshaped, WorksOutOneExtentAndFollowsAFortranOperand) {
  EXPECT_EQ(Reshaped(Dense(kInt8, {4, 6}, Order::kFortran), {-1, 8}, Order::kAny).value().layout,
            (Layout{kInt8, {3, 8}, {1, 3}}));
  EXPECT_EQ(Reshaped(Dense(kInt64, {2, 0}), {3, -1, 2}, Order::kC).value().layout,
            (Layout{kInt64, {3, 0, 2}, {16, 16, 8}}));
}

TEST(Reshaped, RefusesAnyOtherSize) {
  const Layout grid = Dense(kInt8, {4, 6});
  EXPECT_TRUE(Fails(Reshaped(grid, {5, -1}, Order::kC), kValue, "[4,6] into [5,-1]"));
  EXPECT_TRUE(Fails(Reshaped(grid, {-1, -1}, Order::kC), kValue, "only one"));
  EXPECT_TRUE(Fails(Reshaped(grid, {0, -1}, Order::kC), kValue, "could be anything"));
  EXPECT_TRUE(Fails(Reshaped(grid, {-4, -6}, Order::kC), kValue, "negative"));
  EXPECT_TRUE(Fails(Reshaped(grid, {(1L << 61) + 3, 8}, Order::kC), kValue, "overflows"));
  EXPECT_TRUE(Fails(Reshaped(grid, {24}, Order::kKeep), kValue, "order"));
}

TEST(BroadcastTo, StretchesOnlyAxesOfLengthOne) {
  const Layout row{kInt32, {1, 3}, {12, 4}, 8};
  EXPECT_EQ(BroadcastTo(row, {2, 5, 3}).value(), (Layout{kInt32, {2, 5, 3}, {0, 0, 4}, 8}));
  EXPECT_TRUE(Fails(BroadcastTo(row, {3}), kValue, "[1,3] to [3]"));
  EXPECT_TRUE(Fails(BroadcastTo(row, {1, 1}), kValue, "length 1"));
  EXPECT_TRUE(Fails(BroadcastTo(row, {1L << 62, 3}), kValue, "overflows"));
}

TEST(Reinterpreted, RescalesTheLastAxis) {
  EXPECT_EQ(Reinterpreted(Dense(kComplex64, {2, 3}), kFloat32).value(), Dense(kFloat32, {2, 6}));
  EXPECT_EQ(Reinterpreted({kInt8, {1, 4}, {5, 1}}, kInt32).value(),
            (Layout{kInt32, {1, 1}, {0, 4}}));
}

TEST(Reinterpreted, RefusesWhatStridesCannotExpress) {
  EXPECT_TRUE(Fails(Reinterpreted(Dense(kInt16, {}), kInt8), kValue, "0-d"));
  EXPECT_TRUE(Fails(Reinterpreted({kInt16, {2}, {4}}, kInt8), kValue, "contiguous"));
  EXPECT_TRUE(Fails(Reinterpreted(Dense(kInt8, {3}), kInt16), kValue, "whole elements"));
  EXPECT_TRUE(Fails(Reinterpreted({kInt8, {4}, {1}, 1}, kInt16), kValue, "misaligned"));
  EXPECT_TRUE(Fails(Reinterpreted({kComplex64, {1}, {8}, 4}, kInt64), kValue, "misaligned"));
  EXPECT_TRUE(Fails(Reinterpreted(Dense(kInt8, {1L << 62, 0}), kInt64), kValue, "overflows"));
}

}  // namespace
}  // namespace arrayd::model
