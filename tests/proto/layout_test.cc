#include "proto/model/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <set>

#include "proto/model/overlap.h"
#include "proto/model/views.h"
#include "tests/proto/failure.h"
#include "tests/proto/layouts.h"

namespace arrayd::model {
namespace {

using enum DType;
using enum ErrorKind;

std::set<int64_t> BytesOf(const Layout& layout) {
  std::set<int64_t> bytes;
  for (int64_t address : Addresses(layout)) {
    for (int i = 0; i < SizeOf(layout.dtype); ++i) bytes.insert(address + i);
  }
  return bytes;
}

DType RandomDType(std::mt19937& random) {
  return std::array{kInt8, kInt16, kFloat32, kComplex64}[Between(random, 0, 3)];
}

TEST(CheckShape, RefusesRankSignAndOverflowEvenBesideAZero) {
  EXPECT_TRUE(CheckShape(Dims(kMaxRank, 1), kInt8).ok());
  EXPECT_TRUE(CheckShape({INT64_MAX}, kInt8).ok());
  EXPECT_TRUE(Fails(CheckShape(Dims(kMaxRank + 1, 1), kInt8), kValue, "rank 33"));
  EXPECT_TRUE(Fails(CheckShape({2, -1}, kInt8), kValue, "int8[2,-1]: an extent cannot be"));
  EXPECT_TRUE(Fails(CheckShape({INT64_MAX}, kInt16), kValue, "overflows"));
  EXPECT_TRUE(Fails(CheckShape({0, 1L << 32, 1L << 32}, kInt8), kValue, "overflows"));
}

TEST(CheckShape, MessageStaysShortForAnyRank) {
  EXPECT_LT(CheckShape(Dims(100'000, 1), kInt8).message().size(), 200);
}

TEST(CheckLayout, PassesExactlyWhenEveryByteIsInside) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    Layout layout = RandomLayout(random, RandomDType(random));
    layout.offset -= Between(random, 0, 12) * AlignmentOf(layout.dtype);
    const std::set<int64_t> bytes = BytesOf(layout);

    ASSERT_EQ(CheckLayout(layout, *bytes.rbegin() + 1).ok(), *bytes.begin() >= 0);
    ASSERT_TRUE(Fails(CheckLayout(layout, *bytes.rbegin()), kValue, "outside its buffer"));
  }
}

TEST(CheckLayout, RefusesMisalignmentAndMissingStrides) {
  EXPECT_TRUE(CheckLayout({kComplex64, {2}, {4}, 4}, 64).ok());
  EXPECT_TRUE(Fails(CheckLayout({kInt32, {2}, {6}, 0}, 64), kValue, "multiple of 4"));
  EXPECT_TRUE(Fails(CheckLayout({kInt32, {2}, {4}, 2}, 64), kValue, "multiple of 4"));
  EXPECT_TRUE(Fails(CheckLayout({kInt32, {2}, {}, 0}, 64), kValue, "one stride"));
}

TEST(CheckLayout, ExtremeStridesPassOnlyWhereTheyPlaceNoElement) {
  EXPECT_TRUE(CheckLayout({kInt8, {1, 2}, {INT64_MIN, 1}}, 2).ok());
  EXPECT_TRUE(CheckLayout({kInt8, {0, 9}, {INT64_MIN, INT64_MAX}}, 0).ok());
  for (const Layout& layout : {Layout{kInt8, {2}, {INT64_MIN}}, Layout{kInt8, {5}, {1L << 62}},
                               Layout{kInt8, {2, 2, 2}, {INT64_MAX, INT64_MAX, 2}},
                               Layout{kInt8, {}, {}, INT64_MAX}, Layout{kInt8, {0}, {1}, 65}}) {
    EXPECT_TRUE(Fails(CheckLayout(layout, 64), kValue, "outside"));
  }
}

TEST(DenseLayout, NestsTheAxesAsAsked) {
  EXPECT_EQ(Dense(kInt16, {2, 3, 4}).strides, (Dims{24, 8, 2}));
  EXPECT_EQ(Dense(kInt16, {2, 3, 4}, Order::kFortran).strides, (Dims{2, 4, 12}));
  EXPECT_EQ(DenseLayout(kInt16, {2, 3, 4}, Axes{1, 2, 0}).value().strides, (Dims{2, 16, 4}));
  EXPECT_EQ(Dense(kInt16, {2, 0, 4}).strides, (Dims{0, 0, 0}));
}

TEST(Contiguity, IgnoresAxesOfLengthOneAndHoldsWhenEmpty) {
  const Layout column{kInt32, {3, 1}, {4, 400}};
  const Layout empty{kInt32, {3, 0}, {40, -8}};
  EXPECT_TRUE(IsCContiguous(column) && IsFortranContiguous(column));
  EXPECT_TRUE(IsCContiguous(empty) && IsFortranContiguous(empty));
  EXPECT_FALSE(IsFortranContiguous(Dense(kInt32, {2, 3})));
  EXPECT_FALSE(IsCContiguous({kInt32, {3}, {-4}, 8}));
}

TEST(MemoryOrder, FollowsAgreedStridesAndFallsBackToC) {
  const Dims shape{2, 3, 4};
  const Dims fortran{1, -2, 6};
  const Dims c{12, 4, 1};
  const Dims silent{0, 0, 1};
  EXPECT_EQ(MemoryOrder(shape, std::array{&fortran, &silent}), (Axes{2, 1, 0}));
  EXPECT_EQ(MemoryOrder(shape, std::array{&fortran, &c}), (Axes{0, 1, 2}));
}

TEST(Broadcast, AlignsFromTheLastAxis) {
  EXPECT_EQ(BroadcastShapes({3, 1}, {2, 1, 0}).value(), (Dims{2, 3, 0}));
  EXPECT_TRUE(Fails(BroadcastShapes({8, 3}, {8}), kValue, "[8,3] and [8]"));
  EXPECT_EQ(BroadcastStrides(Dense(kInt32, {3, 1}), {2, 3, 5}), (Dims{0, 4, 0}));
  EXPECT_EQ(BroadcastStrides(Dense(kInt32, {1, 1, 3}), {3}), (Dims{4}));
}

TEST(MayOverlap, AgreesWithEnumerationOnArbitraryStrides) {
  std::mt19937 random(2);
  int overlapping = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const Layout a = RandomLayout(random, RandomDType(random));
    const Layout b = RandomLayout(random, RandomDType(random));
    const std::set<int64_t> in_a = BytesOf(a);
    const bool shared =
        std::ranges::any_of(BytesOf(b), [&](int64_t i) { return in_a.contains(i); });
    overlapping += shared;

    ASSERT_EQ(MayOverlap(a, b), shared) << testing::PrintToString(std::pair(a, b));
  }
  EXPECT_GT(overlapping, 1000);
  EXPECT_LT(overlapping, 3000);
}

TEST(MayOverlap, SeparatesInterleavedSlicesOfAHugeArray) {
  const Layout grid = Dense(kFloat32, {10'000'000, 1001});
  const auto cut = [&](Slice rows, Slice columns) {
    return Sliced(grid, std::array<Index, 2>{rows, columns}).value();
  };
  EXPECT_FALSE(MayOverlap(cut({.step = 2}, {.step = 2}), cut({.step = 3}, {1, {}, 2})));
  EXPECT_FALSE(MayOverlap(cut({}, {0, 500}), cut({.step = -1}, {500})));
  EXPECT_TRUE(MayOverlap(cut({.step = 2}, {.step = 2}), cut({1, {}, 3}, {1, {}, 3})));
  EXPECT_FALSE(MayOverlap(grid, cut({0, 0}, {})));
}

TEST(MayOverlap, GivesUpWithTrueOnAHardInstance) {
  // Every sum of strides is just above a multiple of 2^40, and the target lies halfway between two.
  Layout subsets{kInt8, Dims(kMaxRank, 2)};
  for (int64_t i = 0; i < kMaxRank; ++i) subsets.strides.push_back((1L << 40) + 2 * i * i * i);
  const Layout target{kInt8, {2}, {3}, (16L << 40) + (1L << 39)};

  EXPECT_TRUE(MayOverlap(subsets, target));
}

TEST(MayOverlapItself, MissesNoSharedByte) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 2000; ++trial) {
    const Layout layout = RandomLayout(random, RandomDType(random));

    ASSERT_TRUE(MayOverlapItself(layout) || std::ssize(BytesOf(layout)) == layout.bytes())
        << testing::PrintToString(layout);
  }
}

TEST(MayOverlapItself, IsFalseForEveryViewOfADenseArray) {
  std::mt19937 random(4);
  for (int trial = 0; trial < 1000; ++trial) {
    const Layout view = RandomView(random, RandomView(random, Dense(kComplex64, {5, 7, 4})));

    ASSERT_FALSE(MayOverlapItself(view)) << testing::PrintToString(view);
  }
}

}  // namespace
}  // namespace arrayd::model
