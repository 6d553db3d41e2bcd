// The routines that pick some of an array's elements: by rank, by bin or by mask.
#include <cmath>
#include <complex>
#include <functional>
#include <limits>
#include <numeric>

#include "tests/kernels/routine_trial.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels {
namespace {

using model::DType;
using reference::Random;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class T>
bool Before(T a, T b) {
  return a < b || (!std::isnan(a) && std::isnan(b));
}

template <class T>
std::vector<T> Generated(int64_t count, const std::function<double(int64_t)>& element) {
  std::vector<T> elements(count);
  for (int64_t i = 0; i < count; ++i) elements[i] = static_cast<T>(element(i));
  return elements;
}

// `ranks` has `count` for all rows, or for each.
template <class T>
void ExpectSelects(DType dtype, const std::vector<T>& elements, int64_t rows, const Ints& ranks,
                   int64_t count) {
  const int64_t length = std::ssize(elements) / rows;
  const bool for_each_row = std::ssize(ranks) > count;
  std::vector<T> ranked;
  std::vector<T> parts;
  Ints positions;
  for (int64_t row = 0; row < rows; ++row) {
    const T* const first = &elements[row * length];
    std::vector<T> sorted(first, first + length);
    std::ranges::sort(sorted, Before<T>);
    Ints groups(length);
    for (int64_t i = 0; i < count; ++i) {
      const T pivot =
          sorted[std::clamp<int64_t>(ranks[(for_each_row ? row * count : 0) + i], 0, length - 1)];
      ranked.push_back(pivot);
      for (int64_t at = 0; at < length; ++at)
        groups[at] += Before(pivot, first[at]) + !Before(first[at], pivot);
    }
    Ints order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int64_t at) { return groups[at]; });
    for (const int64_t at : order) parts.push_back(first[at]);
    positions.insert(positions.end(), order.begin(), order.end());
  }

  Trial trial;
  Select select{
      dtype, rows,        length, trial.Upload(BytesOf(elements)), trial.Upload(BytesOf(ranks)),
      count, for_each_row};
  const auto found = ElementsOf<T>(trial.Run(select, ranked.size() * sizeof(T)));
  EXPECT_TRUE(
      std::ranges::equal(found, ranked, [](T a, T b) { return !Before(a, b) && !Before(b, a); }));
  select.output = Select::Output::kElements;
  EXPECT_TRUE(trial.Run(select, parts.size() * sizeof(T)) == BytesOf(parts));
  select.output = Select::Output::kPositions;
  EXPECT_TRUE(trial.Run(select, positions.size() * sizeof(int64_t)) == BytesOf(positions));
}

TEST(Select, FindsRanksInRowsOfEveryDTypeAndLength) {
  Random random(1);
  for (const int64_t length : {1, 2, 33, 700, 4099}) {
    SCOPED_TRACE(length);
    const Ints ranks = {length / 2, -5, length / 2 + 1, length / 2, INT64_MAX};
    const auto either_sign = [&](int64_t) { return random.Between(-1e9, 1e9); };
    ExpectSelects(DType::kFloat32, Generated<float>(2 * length, either_sign), 2, ranks, 5);
    ExpectSelects(DType::kInt64, Generated<int64_t>(length, either_sign), 1, {length / 3}, 1);
  }
  const auto some = [&](int64_t) { return random.Between(0, 4e9); };
  ExpectSelects(DType::kUInt32, Generated<uint32_t>(1800, some), 3, {0, 9, 599, 1, 300, 300}, 2);
  ExpectSelects(DType::kInt32, std::vector<int32_t>{INT32_MAX, 0, INT32_MIN, -1, INT32_MAX}, 1,
                {0, 4}, 2);
  ExpectSelects(DType::kUInt64, std::vector<uint64_t>{UINT64_MAX, 0, 1ULL << 63, 7}, 1, {0, 2, 3},
                3);
}

TEST(Select, NanIsGreatestAndZerosAreEqual) {
  const std::vector<double> special = {kNan, -kNan, 0.0, -0.0, kInfinity, -kInfinity, 1, -1};
  Random random(2);
  Ints ranks(model::action::Select::kMaxRanks);
  std::ranges::generate(ranks, [&] { return random.Below(900); });

  ExpectSelects(DType::kFloat64,
                Generated<double>(900, [&](int64_t) { return special[random.Below(8)]; }), 1, ranks,
                std::ssize(ranks));
}

// The CPU's sample can miss a rank, or leave too many candidates.
TEST(Select, NoPatternMisleadsIt) {
  const int64_t length = OnCpu() ? 140'001 : 2100;
  Random random(3);
  const std::vector<std::function<double(int64_t)>> patterns = {
      [&](int64_t) { return random.Between(0, 1); },
      [](int64_t) { return 7; },
      [](int64_t i) { return -i; },
      [](int64_t i) { return i % 2; },
      [](int64_t i) { return i % 1000 == 0 ? std::ldexp(1.0, i / 1000 - 70) : i % 2 * 1e30; },
      [&](int64_t i) { return std::abs(i - length / 2); },
  };
  for (const auto& pattern : patterns) {
    ExpectSelects(DType::kFloat64, Generated<double>(length, pattern), 1,
                  {length / 2 - 1, length / 2, length / 2 + 60, length - 10}, 4);
  }
  // Small samples miss often.
  const int64_t rows = OnCpu() ? 500 : 3;
  ExpectSelects(DType::kFloat32, Generated<float>(rows * 90, patterns[0]), rows, {3, 45, 70}, 3);
}

template <class T>
void ExpectHistogram(DType dtype, const std::vector<T>& edges) {
  std::vector<T> elements = {std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max(),
                             std::numeric_limits<T>::quiet_NaN(),
                             std::numeric_limits<T>::infinity()};
  for (const T edge : edges) {
    elements.insert(elements.end(),
                    {edge, static_cast<T>(std::nextafter(edge, T{-100})),
                     static_cast<T>(std::nextafter(edge, T{100})), static_cast<T>(edge + 1)});
  }
  const auto weights = Generated<double>(std::ssize(elements), [](int64_t i) { return i; });
  const int64_t bins = std::ssize(edges) - 1;
  Ints counts(bins);
  std::vector<double> sums(bins);
  for (size_t i = 0; i < elements.size(); ++i) {
    for (int64_t bin = 0; bin < bins; ++bin) {
      const T x = elements[i];
      if (!(x >= edges[bin] && (bin + 1 < bins ? x < edges[bin + 1] : x <= edges[bins]))) continue;
      ++counts[bin];
      sums[bin] += weights[i];
    }
  }

  Trial trial;
  Histogram histogram{dtype,
                      trial.Upload(BytesOf(elements)),
                      trial.Upload(BytesOf(edges)),
                      {.count = std::ssize(elements), .bins = bins}};
  EXPECT_EQ(ElementsOf<int64_t>(trial.Run(histogram, 8 * bins)), counts);
  histogram.counting.weights = trial.Upload(BytesOf(weights));
  EXPECT_EQ(ElementsOf<double>(trial.Run(histogram, 8 * bins)), sums);
}

TEST(Histogram, PutsElementsAtAndBesideEachEdgeInTheirBins) {
  const auto even = [](int64_t i) { return 0.1 * i - 7.3; };
  ExpectHistogram(DType::kFloat32, Generated<float>(301, even));
  ExpectHistogram(DType::kFloat64, Generated<double>(301, even));
  ExpectHistogram(DType::kFloat64,
                  Generated<double>(301, [](int64_t i) { return 0.1 * (i + 0.45 * std::sin(i)); }));
  ExpectHistogram(DType::kFloat64, Generated<double>(90, [](int64_t i) { return 0.01 * i * i; }));
  ExpectHistogram<double>(DType::kFloat64, {2, 3});
  ExpectHistogram<double>(DType::kFloat64, {2, 2});
  ExpectHistogram<double>(DType::kFloat64, {-kInfinity, 0, 0, kInfinity});
  ExpectHistogram<int8_t>(DType::kInt8, {-100, -3, 0, 0, 126});
}

// Part is the type of an element, or of each half of a complex one.
template <class Part>
void ExpectSumOfPicked(DType dtype, int64_t length, int64_t percent) {
  SCOPED_TRACE(testing::Message() << model::Name(dtype) << " " << percent << "% of " << length);
  const int64_t size = model::SizeOf(dtype);
  Random random(length + percent);
  const Bytes source = BytesOf(Generated<Part>(length * size / sizeof(Part),
                                               [&](int64_t) { return random.Between(-1e6, 1e6); }));
  Bytes mask(length);
  Bytes picked;
  for (int64_t i = 0; i < length; ++i) {
    if (random.Below(100) >= percent) continue;
    mask[i] = static_cast<std::byte>(1 << random.Below(8));
    picked.insert(picked.end(), source.begin() + i * size, source.begin() + (i + 1) * size);
  }
  const int64_t count = std::ssize(picked) / size;

  Trial trial;
  Bytes expected(size);
  if (count > 0) {
    const DeviceBuffer folded(TestDevice(), size);
    Must(trial.stream().Launch({{{Step::Kind::kLoad, dtype}}, {{0, 1}}, Fold::kSum},
                               {.shape = {count},
                                .operands = {{trial.Upload(picked), {size}}, {folded.data(), {0}}},
                                .reduced_rank = 1}));
    expected = folded.Read(trial.stream());
  }
  const std::byte* const bytes = trial.Upload(mask);
  EXPECT_EQ(trial.Run(MaskedSum{bytes, length, dtype, trial.Upload(source), size}, size), expected);
  EXPECT_EQ(ElementsOf<int64_t>(trial.Run(MaskedSum{bytes, length}, 8)), Ints{count});
}

TEST(MaskedSum, HasTheBitsOfASumOfThePickedElements) {
  for (const int64_t length : {1, 5, 64, 1025, 4096, 4097, 8193, 16'385}) {
    ExpectSumOfPicked<float>(DType::kFloat32, length, 100);
  }
  for (const int64_t percent : {0, 1, 9, 60})
    ExpectSumOfPicked<double>(DType::kFloat64, OnCpu() ? 300'007 : 40'007, percent);
  ExpectSumOfPicked<float>(DType::kComplex64, 3001, 50);
  ExpectSumOfPicked<double>(DType::kComplex128, 3001, 50);
  ExpectSumOfPicked<int64_t>(DType::kInt64, 3001, 50);
}

}  // namespace
}  // namespace arrayd::kernels
