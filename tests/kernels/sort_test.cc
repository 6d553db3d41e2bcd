#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <numeric>
#include <string>
#include <tuple>
#include <vector>

#include "tests/kernels/routine_trial.h"
#include "tests/reference/gtest_support.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels {
namespace {

using model::DType;
using reference::Random;
using reference::Value;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// NumPy's order, as something that compares like a word in a dictionary.
using Rank = std::tuple<bool, bool, double, double, reference::Wide>;

std::vector<Rank> RanksOf(DType dtype, const Bytes& elements) {
  std::vector<Rank> ranks;
  for (size_t at = 0; at < elements.size(); at += model::SizeOf(dtype)) {
    const Value x = reference::Decode(dtype, &elements[at]);
    ranks.emplace_back(std::isnan(x.real), std::isnan(x.imag), std::isnan(x.real) ? 0 : x.real,
                       std::isnan(x.imag) ? 0 : x.imag, x.integer);
  }
  return ranks;
}

// Each element's position in its row, in sorted order.
Ints Order(const std::vector<Rank>& ranks, int64_t length, bool descending) {
  Ints order(ranks.size());
  for (int64_t first = 0; first < std::ssize(ranks); first += length) {
    const auto row = order.begin() + first;
    std::iota(row, row + length, 0);
    std::stable_sort(row, row + length, [&](int64_t i, int64_t j) {
      return ranks[first + (descending ? j : i)] < ranks[first + (descending ? i : j)];
    });
  }
  return order;
}

Bytes Arranged(DType dtype, const Bytes& elements, const Ints& order, int64_t length) {
  const int64_t size = model::SizeOf(dtype);
  Bytes arranged(elements.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    std::memcpy(&arranged[i * size], &elements[(i / length * length + order[i]) * size], size);
  }
  return arranged;
}

// Random elements, and many that are special and so equal. NaNs differ in sign and payload.
Bytes Mixed(DType dtype, int64_t count) {
  Bytes bytes = reference::Samples(dtype, {count}, count).Bytes();
  if (reference::IsExact(dtype)) return bytes;
  const DType part = model::RealPart(dtype);
  const int size = model::SizeOf(part);
  Random random(count);
  for (size_t at = 0; at < bytes.size(); at += size) {
    if (!reference::HasNan(reference::Decode(part, &bytes[at]))) continue;
    bytes[at] = static_cast<std::byte>(random.Bits());
    bytes[at + size - 1] ^= static_cast<std::byte>(random.Bits() & 0x80);
  }
  return bytes;
}

template <class Generator>
Bytes Generated(DType dtype, int64_t count, Generator value_at) {
  Bytes bytes(count * model::SizeOf(dtype));
  for (int64_t i = 0; i < count; ++i) {
    reference::Encode(reference::Cast(value_at(i), dtype), &bytes[i * model::SizeOf(dtype)]);
  }
  return bytes;
}

Value Int(int64_t value) { return reference::FromInteger(DType::kInt64, value); }

Bytes Sorted(Sort sort, const Bytes& source) {
  const int64_t count = std::ssize(source) / model::SizeOf(sort.dtype);
  Trial trial;
  sort.rows = count / sort.length;
  sort.source = trial.Upload(source);
  return trial.Run(sort, sort.positions ? count * 8 : std::ssize(source));
}

// Checks both the elements, bit for bit, and the positions.
std::string SortRows(DType dtype, const Bytes& source, int64_t length, bool descending) {
  const Ints order = Order(RanksOf(dtype, source), length, descending);
  for (const bool positions : {false, true}) {
    const Bytes expected = positions ? BytesOf(order) : Arranged(dtype, source, order, length);
    const Bytes actual = Sorted({dtype, 0, length, descending, positions}, source);
    if (actual == expected) continue;
    const int64_t wrong = std::ranges::mismatch(actual, expected).in1 - actual.begin();
    return fmt::format("{} in rows of {}, {}: {} {} of {} is wrong", model::Name(dtype), length,
                       descending ? "descending" : "ascending", positions ? "position" : "element",
                       wrong / (positions ? 8 : model::SizeOf(dtype)), order.size());
  }
  return "";
}

Ints Searched(DType dtype, const Bytes& sorted, const Bytes& keys, bool right) {
  const int64_t size = model::SizeOf(dtype);
  Trial trial;
  const Search search{dtype,
                      right,
                      trial.Upload(sorted),
                      std::ssize(sorted) / size,
                      trial.Upload(keys),
                      std::ssize(keys) / size};
  return ElementsOf<int64_t>(trial.Run(search, search.count * 8));
}

std::string SearchAmong(DType dtype, int64_t length, int64_t count) {
  const Bytes unsorted = Mixed(dtype, length);
  const Bytes sorted =
      Arranged(dtype, unsorted, Order(RanksOf(dtype, unsorted), length, false), length);
  const std::vector<Rank> entries = RanksOf(dtype, sorted);
  const Bytes keys = Mixed(dtype, count);
  const std::vector<Rank> sought = RanksOf(dtype, keys);
  for (const bool right : {false, true}) {
    const Ints places = Searched(dtype, sorted, keys, right);
    for (int64_t i = 0; i < count; ++i) {
      const auto [first, last] = std::equal_range(entries.begin(), entries.end(), sought[i]);
      const int64_t expected = (right ? last : first) - entries.begin();
      if (places[i] == expected) continue;
      return fmt::format("key {} of {} goes at {} of {} on the {}, not at {}", i, count, expected,
                         length, right ? "right" : "left", places[i]);
    }
  }
  return "";
}

class Ordering : public testing::TestWithParam<DType> {};

INSTANTIATE_TEST_SUITE_P(Of, Ordering, testing::ValuesIn(reference::AllDTypes()),
                         reference::NameOfDType);

TEST_P(Ordering, SortsShortRowsStably) {
  for (const bool descending : {false, true}) {
    EXPECT_NO_FAULTS(SortRows(GetParam(), Mixed(GetParam(), int64_t{7} * 61), 61, descending));
  }
}

TEST_P(Ordering, SortsALongRowStably) {
  for (const bool descending : {false, true}) {
    EXPECT_NO_FAULTS(SortRows(GetParam(), Mixed(GetParam(), 2100), 2100, descending));
  }
}

TEST_P(Ordering, SearchesFromEitherSide) { EXPECT_NO_FAULTS(SearchAmong(GetParam(), 300, 700)); }

TEST_P(Ordering, SearchStaysInRangeOfWhatIsNotSorted) {
  for (const bool right : {false, true}) {
    const Ints places = Searched(GetParam(), Mixed(GetParam(), 77), Mixed(GetParam(), 300), right);

    EXPECT_GE(std::ranges::min(places), 0);
    EXPECT_LE(std::ranges::max(places), 77);
  }
}

TEST(Sort, PutsNanLastAndKeepsZerosInOrder) {
  const Bytes source = BytesOf<double>({-kNan, 0.0, kInfinity, -0.0, -kInfinity, kNan, 0.0, -1});
  const auto positions = [&](bool descending) {
    return ElementsOf<int64_t>(Sorted({DType::kFloat64, 1, 8, descending, true}, source));
  };

  EXPECT_EQ(positions(false), (Ints{4, 7, 1, 3, 6, 2, 0, 5}));
  EXPECT_EQ(positions(true), (Ints{0, 5, 2, 1, 3, 6, 7, 4}));
  EXPECT_EQ(Sorted({.dtype = DType::kFloat64, .length = 8}, source),
            BytesOf<double>({-kInfinity, -1, 0.0, -0.0, 0.0, kInfinity, -kNan, kNan}));
}

TEST(Sort, GroupsComplexNumbersByWhichPartsAreNan) {
  const Bytes source = BytesOf<double>(
      {kNan, kNan, kNan, 2, 5, kNan, kNan, 1, -5, kNan, kInfinity, 0, 1, 2, 1, -2, -0.0, 1, 0, 0});

  const Bytes order = Sorted({DType::kComplex128, 1, 10, false, true}, source);

  EXPECT_EQ(ElementsOf<int64_t>(order), (Ints{9, 8, 7, 6, 5, 4, 2, 3, 1, 0}));
}

TEST(Sort, AnyNonzeroByteIsTrue) {
  const Bytes order =
      Sorted({DType::kBool, 1, 5, false, true}, BytesOf<uint8_t>({255, 0, 2, 1, 0}));

  EXPECT_EQ(ElementsOf<int64_t>(order), (Ints{1, 4, 0, 2, 3}));
}

TEST(Sort, TakesLengthsAroundEveryBoundary) {
  for (const DType dtype : {DType::kInt8, DType::kFloat32}) {
    for (const int64_t length :
         {1, 2, 3, 32, 33, 256, 257, 512, 513, 1025, 2047, 2048, 2049, 4097}) {
      EXPECT_NO_FAULTS(SortRows(dtype, Mixed(dtype, 2 * length), length, length % 3 == 0));
    }
  }
}

TEST(Sort, TakesMoreRowsThanATaskOrATileHolds) {
  for (const DType dtype : {DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kInt64}) {
    for (const int64_t length : {5, 70, 600}) {
      const int64_t rows = (OnCpu() ? 20'000 : 2500) / length;
      EXPECT_NO_FAULTS(SortRows(dtype, Mixed(dtype, rows * length), length, false));
    }
  }
}

TEST(Sort, TakesRowsThatThreadsOrBlocksShare) {
  const int64_t length = OnCpu() ? 65'536 : 4100;
  for (const DType dtype : {DType::kBool, DType::kFloat16, DType::kComplex128}) {
    EXPECT_NO_FAULTS(SortRows(dtype, Mixed(dtype, length + 1), length + 1, false));
  }
  EXPECT_NO_FAULTS(SortRows(DType::kComplex64, Mixed(DType::kComplex64, length), length, true));
  EXPECT_NO_FAULTS(SortRows(DType::kFloat64, Mixed(DType::kFloat64, 2 * length), length, true));
}

TEST(Sort, TakesRowsThatAreOrderedOrLopsided) {
  const int64_t length = OnCpu() ? 70'001 : 2300;
  Random random(1);
  const auto sort = [&](DType dtype, auto value_at) {
    return SortRows(dtype, Generated(dtype, length, value_at), length, false);
  };
  // The low bits alone tell these apart, though a few span the whole range.
  const auto clustered = [&](int64_t i) {
    return Int(i % 500 == 0 ? static_cast<int64_t>(random.Bits())
                            : (random.Below(3) << 60) + random.Below(1000));
  };

  EXPECT_NO_FAULTS(sort(DType::kInt32, [](int64_t i) { return Int(i); }));
  EXPECT_NO_FAULTS(sort(DType::kFloat32, [](int64_t i) { return Int(-i / 3); }));
  EXPECT_NO_FAULTS(sort(DType::kUInt16, [](int64_t) { return Int(-1); }));
  EXPECT_NO_FAULTS(sort(DType::kInt32, [&](int64_t i) { return Int(random.Below(50) ? 7 : -i); }));
  EXPECT_NO_FAULTS(sort(DType::kInt64, clustered));
}

TEST(Search, TakesAnyLengthAndManyKeys) {
  for (const int64_t length : {1, 2, 3, 4, 255, 256, 257}) {
    EXPECT_NO_FAULTS(SearchAmong(DType::kInt8, length, 257));
  }
  EXPECT_NO_FAULTS(SearchAmong(DType::kFloat64, 20'001, 9001));
}

template <class T>
std::vector<T> Counted(const Ints& indices, const std::vector<double>& weights, int64_t bins) {
  Trial trial;
  const Bincount bincount{trial.Upload(BytesOf(indices)),
                          weights.empty() ? nullptr : trial.Upload(BytesOf(weights)),
                          std::ssize(indices), bins};
  return ElementsOf<T>(trial.Run(bincount, bins * 8));
}

// The weights are whole numbers, whose sums are exact in any order.
void ExpectRightBins(int64_t count, int64_t bins) {
  Random random(count);
  Ints indices(count);
  std::vector<double> weights(count);
  Ints counts(bins);
  std::vector<double> sums(bins);
  for (int64_t i = 0; i < count; ++i) {
    indices[i] = random.Below(bins + 2) - 1;
    weights[i] = static_cast<double>(random.Below(2001) - 1000);
    if (indices[i] < 0 || indices[i] == bins) continue;
    ++counts[indices[i]];
    sums[indices[i]] += weights[i];
  }

  EXPECT_TRUE(Counted<int64_t>(indices, {}, bins) == counts) << count << " into " << bins;
  EXPECT_TRUE(Counted<double>(indices, weights, bins) == sums) << count << " into " << bins;
}

TEST(Bincount, CountsAndSumsIntoFewBinsOrMany) {
  for (const int64_t count : {1, 32, 33, 1025, 5000}) ExpectRightBins(count, 3);
  for (const int64_t bins : {1, 255, 256, 4096, 4097, 70'000}) ExpectRightBins(2500, bins);
  if (!OnCpu()) return;
  for (const int64_t bins : {5, 200'001, 600'000}) ExpectRightBins(700'001, bins);
}

TEST(Bincount, IgnoresIndicesOutsideTheBins) {
  const Ints indices = {2, -1, 3, INT64_MIN, 0, INT64_MAX, (int64_t{1} << 32) + 1, 2, 257};
  const std::vector<double> weights = {0.5, kNan, kNan, kNan, -4, kNan, kNan, 0.25, kNan};

  EXPECT_EQ(Counted<int64_t>(indices, {}, 3), (Ints{1, 0, 2}));
  EXPECT_EQ(Counted<double>(indices, weights, 3), (std::vector<double>{-4, 0, 0.75}));
}

TEST(Bincount, KeepsInfinityAndNanInTheirOwnBins) {
  const std::vector<double> sums =
      Counted<double>({0, 1, 2, 1, 3, 0}, {1, kInfinity, kNan, 1, 5, 2}, 4);

  EXPECT_EQ(sums[0], 3);
  EXPECT_EQ(sums[1], kInfinity);
  EXPECT_TRUE(std::isnan(sums[2]));
  EXPECT_EQ(sums[3], 5);
}

}  // namespace
}  // namespace arrayd::kernels
