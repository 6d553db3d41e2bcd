// Arrays of as many points as 32-bit indices reach, and more.

#include <gtest/gtest.h>

#include <array>
#include <cstring>

#include "tests/kernels/cuda/stand_in.h"
#include "tests/kernels/device_fixture.h"

namespace arrayd::kernels::cuda {
namespace {

using enum model::DType;
using enum Step::Kind;
using model::Op;

// A prime, so that an index that wraps around finds another value.
constexpr int64_t kPeriod = 101;
constexpr int64_t kSmall = 100'003;

// Sets point i to 1 + i % kPeriod, by a map that only stores and then one in place.
void FillWithCycles(Stream& stream, const Operand& array, int64_t points) {
  const Program remainders = {.steps = {{kPosition, kInt64},
                                        {kScalar, kInt64},
                                        {kApply, kInt64, Op::kRemainder, {0, 1}},
                                        {.kind = kCast, .dtype = kInt8, .args = {2}}},
                              .stores = {{.step = 3, .operand = 1}}};
  const Program increment = {
      .steps = {{kLoad, kInt8}, {kScalar, kInt8}, {kApply, kInt8, Op::kAdd, {0, 1}}},
      .stores = {{.step = 2, .operand = 1}}};
  const model::Element period = Must(model::ToElement({.value = kPeriod}, kInt64));
  const model::Element one = Must(model::ToElement({.value = int64_t{1}}, kInt8));
  Must(stream.Launch(remainders, {{points}, {{.strides = {1}}, array}, {period}}));
  Must(stream.Launch(increment, {{points}, {array, array}, {one}}));
}

int64_t SumOfCycles(int64_t points) {
  const auto triangle = [](int64_t n) { return n * (n + 1) / 2; };
  return points / kPeriod * triangle(kPeriod) + triangle(points % kPeriod);
}

int64_t Folded(Stream& stream, Fold fold, const Operand& array, int64_t points) {
  Program program = {.steps = {{kLoad, kInt8}}, .stores = {{.operand = 1}}, .fold = fold};
  if (fold == Fold::kSum) {
    program.steps.push_back({kCast, kInt64});
    program.stores[0].step = 1;
  }
  const DeviceBuffer result(TestDevice(), sizeof(int64_t));
  Must(stream.Launch(
      program, {.shape = {points}, .operands = {array, {result.data(), {0}}}, .reduced_rank = 1}));
  int64_t value = 0;
  std::memcpy(&value, result.Read(stream).data(), sizeof value);
  return value;
}

using Points = testing::TestWithParam<int64_t>;
// The second still has 32-bit indices, and the third is too near their end to.
INSTANTIATE_TEST_SUITE_P(Int8, Points,
                         testing::Values(kSmall, (int64_t{1} << 31) - (1 << 22) - 3,
                                         (int64_t{1} << 31) - 3, (int64_t{1} << 32) + 1003),
                         testing::PrintToStringParamName());

TEST_P(Points, AreEachMappedSummedAndSearchedOnce) {
  const int64_t points = GetParam();
  Device& device = TestDevice();
  if (points > kSmall && IsStandIn()) GTEST_SKIP() << "Billions of points need a real GPU.";
  if (device.info().memory_bytes < points * 5 / 4) GTEST_SKIP() << "The device is too small.";
  const DeviceBuffer memory(device, points);
  const Operand array = {memory.data(), {1}};
  const std::unique_ptr<Stream> stream = Must(device.OpenStream());

  FillWithCycles(*stream, array, points);
  EXPECT_EQ(Folded(*stream, Fold::kSum, array, points), SumOfCycles(points));
  EXPECT_EQ(Folded(*stream, Fold::kArgMax, array, points), kPeriod - 1);

  Must(stream->CopyToDevice(array.data + points - 2, std::array{std::byte{kPeriod + 1}}));
  EXPECT_EQ(Folded(*stream, Fold::kArgMax, array, points), points - 2);
}

}  // namespace
}  // namespace arrayd::kernels::cuda
