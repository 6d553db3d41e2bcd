#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/cpu/cpu_device.h"
#include "tests/kernels/device_fixture.h"
#include "tests/reference/samples.h"

// The CPU's memory is the host's, so these tests hand it plain vectors.
namespace arrayd::kernels::cpu {
namespace {

using model::Dims;
using model::DType;
using model::Op;

std::vector<float> RandomFloats(int64_t count) {
  reference::Random random(count);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.Between(-4, 4));
  return values;
}

template <class T>
Operand Over(T* data, Dims element_strides) {
  for (int64_t& stride : element_strides) stride *= sizeof(T);
  return {reinterpret_cast<std::byte*>(data), element_strides};
}

Step Load(DType dtype, uint16_t operand) { return {.dtype = dtype, .args = {operand}}; }

Step Apply(DType dtype, Op op, uint16_t a, uint16_t b = 0) {
  return {Step::Kind::kApply, dtype, op, {a, b}};
}

void RunOn(int threads, const Program& program, const Arguments& arguments) {
  const auto device = Must(Open({.threads = threads}));
  const auto stream = Must(device->OpenStream());
  Must(stream->Launch(program, arguments));
  Finish(*stream);
}

float PairwiseSum(const float* first, int64_t stride, int64_t count) {
  if (count == 1) return *first;
  const auto left = static_cast<int64_t>(std::bit_floor<uint64_t>(count - 1));
  return PairwiseSum(first, stride, left) +
         PairwiseSum(first + left * stride, stride, count - left);
}

struct SumShape {
  int64_t results;
  int64_t length;
};

using EachThreadCount = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(Cpu, EachThreadCount, testing::Values(1, 2, 7));

// The pairwise tree, in a type whose range these products never leave.
long double PairwiseProduct(const float* first, int64_t stride, int64_t count) {
  if (count == 1) return *first;
  const auto left = static_cast<int64_t>(std::bit_floor<uint64_t>(count - 1));
  int exponent = 0;
  const long double significand =
      std::frexp(PairwiseProduct(first, stride, left) *
                     PairwiseProduct(first + left * stride, stride, count - left),
                 &exponent);
  return std::ldexp(static_cast<long double>(static_cast<float>(significand)), exponent);
}

TEST_P(EachThreadCount, AProductIsExactlyThePairwiseTreeWithoutBoundsOnItsExponent) {
  const Program program = {{Load(DType::kFloat32, 0)}, {{0, 1}}, Fold::kProduct};
  for (const auto [results, length] : {SumShape{1, 600'000}, {3, 99'996}, {999, 300}, {9001, 12}}) {
    for (const bool inner : {true, false}) {
      const Dims strides = inner ? Dims{length, 1} : Dims{1, results};
      std::vector<float> values = RandomFloats(results * length);
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        const int64_t position = i / strides[1] % length;
        const int exponent = position % 1200 >= 12 ? 0 : position % 12 < 6 ? 70 : -70;
        values[i] = std::ldexp(1 + values[i] / 1024, exponent);
      }
      std::vector<float> products(results);

      RunOn(GetParam(), program,
            {.shape = {results, length},
             .operands = {Over(values.data(), strides), Over(products.data(), {1, 0})},
             .reduced_rank = 1,
             .fold_is_inner = inner});

      for (int64_t i = 0; i < results; ++i) {
        ASSERT_EQ(products[i], PairwiseProduct(&values[i * strides[0]], strides[1], length)) << i;
      }
    }
  }
}

TEST_P(EachThreadCount, ASumIsExactlyThePairwiseTreeInEitherTraversal) {
  const Program program = {{Load(DType::kFloat32, 0)}, {{0, 1}}, Fold::kSum};
  std::vector<float> values = RandomFloats(1'500'007);
  for (const auto [results, length] : {SumShape{1, 1'500'007},
                                       {3, 499'999},
                                       {4999, 300},
                                       {1001, 1024},
                                       {9001, 48},
                                       {17, 80'001},
                                       {100, 14'999},
                                       {700, 2003},
                                       {100'003, 13}}) {
    for (const bool inner : {true, false}) {
      const Dims strides = inner ? Dims{length, 1} : Dims{1, results};
      std::vector<float> expected(results);
      for (int64_t i = 0; i < results; ++i) {
        expected[i] = PairwiseSum(&values[i * strides[0]], strides[1], length);
      }
      std::vector<float> sums(results);

      RunOn(GetParam(), program,
            {.shape = {results, length},
             .operands = {Over(values.data(), strides), Over(sums.data(), {1, 0})},
             .reduced_rank = 1,
             .fold_is_inner = inner});

      EXPECT_TRUE(sums == expected) << results << " sums of " << length << ", inner " << inner;
    }
  }
}

TEST_P(EachThreadCount, TheFirstOfEqualMaximaWinsWhicheverPiecesHoldThem) {
  constexpr int64_t kLength = 1'000'003;
  std::vector<float> values = RandomFloats(2 * kLength);
  for (const int64_t row : {600'001, 600'002, 999'999}) values[2 * row] = 5;
  for (const int64_t row : {17, 1'000'002}) values[2 * row + 1] = 5;
  for (const bool inner : {true, false}) {
    std::vector<int64_t> positions(2);

    RunOn(GetParam(), {{Load(DType::kFloat32, 0)}, {{0, 1}}, Fold::kArgMax},
          {.shape = {2, kLength},
           .operands = {Over(values.data(), {1, 2}), Over(positions.data(), {1, 0})},
           .reduced_rank = 1,
           .fold_is_inner = inner});

    EXPECT_EQ(positions, (std::vector<int64_t>{600'001, 17}));
  }
}

TEST_P(EachThreadCount, ASineHasTheSameBitsAloneAsAmongLargeArguments) {
  const Program program = {{Load(DType::kFloat32, 0), Apply(DType::kFloat32, Op::kSin, 0)},
                           {{1, 1}}};
  constexpr int64_t kCount = 300'001;
  std::vector<float> small = RandomFloats(kCount);
  std::vector<float> mixed(2 * kCount, 1e20F);
  for (int64_t i = 0; i < kCount; ++i) mixed[2 * i] = small[i] *= 25;

  RunOn(1, program, {{kCount}, {Over(small.data(), {1}), Over(small.data(), {1})}});
  RunOn(GetParam(), program, {{2 * kCount}, {Over(mixed.data(), {1}), Over(mixed.data(), {1})}});

  int64_t different = 0;
  for (int64_t i = 0; i < kCount; ++i) different += mixed[2 * i] != small[i] ? 1 : 0;
  EXPECT_EQ(different, 0);
}

TEST(Cpu, AComplexProductRoundsEachOfItsFourProducts) {
  constexpr int64_t kCount = 1000;
  std::vector<float> parts = RandomFloats(2 * kCount);
  std::vector<float> squares(2 * kCount);
  std::vector<float> expected;
  for (int64_t i = 0; i < kCount; ++i) {
    const volatile float re = parts[2 * i] * parts[2 * i];
    const volatile float im = parts[2 * i + 1] * parts[2 * i + 1];
    expected.insert(expected.end(), {re - im, 2 * parts[2 * i] * parts[2 * i + 1]});
  }

  RunOn(1, {{Load(DType::kComplex64, 0), Apply(DType::kComplex64, Op::kMultiply, 0, 0)}, {{1, 1}}},
        {{kCount}, {Over(parts.data(), {2}), Over(squares.data(), {2})}});

  EXPECT_TRUE(squares == expected);
}

TEST(Cpu, AStoreTooLargeForTheCachesWritesItsUnalignedRowsAndNothingElse) {
  constexpr int64_t kRows = 3001;
  constexpr int64_t kColumns = 3003;
  constexpr int64_t kPitch = kColumns + 2;
  std::vector<float> source = RandomFloats(kRows + kColumns);
  std::vector<float> grid(kRows * kPitch, 9);

  RunOn(2, {{Load(DType::kFloat32, 0), Apply(DType::kFloat32, Op::kNegative, 0)}, {{1, 1}}},
        {{kRows, kColumns}, {Over(source.data(), {1, 1}), Over(&grid[1], {kPitch, 1})}});

  int64_t wrong = 0;
  for (int64_t row = 0; row < kRows; ++row) {
    const float* stored = &grid[row * kPitch];
    const float* loaded = &source[row];
    wrong += stored[0] != 9 || stored[kPitch - 1] != 9 ? 1 : 0;
    for (int64_t i = 0; i < kColumns; ++i) wrong += stored[i + 1] != -loaded[i] ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace arrayd::kernels::cpu
