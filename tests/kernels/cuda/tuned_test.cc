// Launches large enough to leave the untuned kernels, shaped to reach each tuned one and its edges.

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "kernels/cuda/cuda_device.h"
#include "kernels/cuda/program/source.h"
#include "tests/kernels/cuda/stand_in.h"
#include "tests/kernels/kernel_trial.h"
#include "tests/reference/gtest_support.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels::cuda {
namespace {

using enum model::DType;
using model::DType;
using model::Op;
using reference::Array;
using reference::ModestSamples;
using reference::Shape;

// Padding that makes rows of `length` start 16 bytes apart, or a multiple of that.
Placement AlignedRows(DType dtype, int64_t length) {
  return {.padding = (16 - length * model::SizeOf(dtype) % 16) / model::AlignmentOf(dtype)};
}

KernelTrial FoldOf(Fold fold, DType dtype, const Shape& shape, bool inner,
                   Placement placement = {}) {
  const Array values = reference::SamplesFor(AsReduction(fold, dtype).op, dtype, shape, 1);
  placement.transposed = !inner;
  KernelTrial trial(shape);
  trial.StoreFold(fold, trial.Load(values, placement), 1, inner);
  return trial;
}

using EachSize = testing::TestWithParam<DType>;
INSTANTIATE_TEST_SUITE_P(Packets, EachSize,
                         testing::Values(kInt8, kInt16, kFloat32, kComplex64, kComplex128),
                         reference::NameOfDType);

TEST_P(EachSize, RowsMayEndInAPartialOneAndOperandsMayBroadcast) {
  for (const int64_t length : {512, 513, 527}) {
    const Shape shape = {19, length};
    const Placement rows = AlignedRows(GetParam(), length);
    KernelTrial trial(shape);
    const int matrix = trial.Load(ModestSamples(GetParam(), shape, 1), rows);
    const int row = trial.Load(ModestSamples(GetParam(), {length}, 2));
    const int column = trial.Load(ModestSamples(GetParam(), {19, 1}, 3));
    const int position = trial.Cast(trial.Position({2, -1}), GetParam());
    const int sum = trial.Apply(Op::kAdd, {trial.Apply(Op::kAdd, {matrix, row}), position});
    trial.StoreOver(trial.Apply(Op::kSubtract, {sum, column}), matrix);

    EXPECT_NO_FAULTS(trial.Run());
  }
}

TEST_P(EachSize, AFoldMayEndInAPartialOneAndHasTheBitsOfAnUnalignedFold) {
  const struct {
    Shape shape;
    bool inner;
  } cases[] = {{{2, 17'003}, true}, {{33, 301}, false}, {{1201, 7}, true}};
  for (const auto& [shape, inner] : cases) {
    const bool is_short = shape[1] < 10;
    KernelTrial packed = FoldOf(Fold::kSum, GetParam(), shape, inner,
                                is_short ? Placement{} : AlignedRows(GetParam(), shape[inner]));
    KernelTrial single = FoldOf(Fold::kSum, GetParam(), shape, inner, {.skew = 1});

    EXPECT_NO_FAULTS(packed.Run());
    EXPECT_NO_FAULTS(single.Run());
    EXPECT_TRUE(packed.stored() == single.stored()) << reference::ToString(shape);
  }
}

TEST(Packets, CarryPositionsIntoASearch) {
  EXPECT_NO_FAULTS(FoldOf(Fold::kArgMin, kInt16, {3, 20'000}, /*inner=*/true).Run());
  EXPECT_NO_FAULTS(FoldOf(Fold::kArgMin, kInt16, {36, 1001}, /*inner=*/false).Run());
  EXPECT_NO_FAULTS(FoldOf(Fold::kArgMin, kInt16, {301, 100}, /*inner=*/true).Run());
}

TEST(Tiles, MayBeCutShortAndStackedAndWrittenInPlace) {
  const Shape shape = {47, 3, 67};
  KernelTrial trial(shape);
  const int straight = trial.Load(ModestSamples(kFloat32, shape, 1));
  const int turned =
      trial.Load(ModestSamples(kInt8, shape, 2), {.transposed = true, .flip_outer = true});
  const int both =
      trial.Load(ModestSamples(kFloat32, shape, 3), {.transposed = true, .inner_step = -1});
  const int sum = trial.Apply(Op::kAdd, {straight, trial.Cast(turned, kFloat32)});
  trial.StoreOver(trial.Apply(Op::kAdd, {sum, both}), straight);
  trial.StoreOver(sum, both);

  EXPECT_NO_FAULTS(trial.Run());
}

TEST(Tiles, LeaveOutInputsThatDoNotFitInSharedMemory) {
  const Shape shape = {97, 99};
  KernelTrial trial(shape);
  int sum = trial.Load(ModestSamples(kComplex128, shape, 0));
  for (int i = 1; i <= 4; ++i) {
    const int turned = trial.Load(ModestSamples(kComplex128, shape, i), {.transposed = true});
    sum = trial.Apply(Op::kAdd, {sum, turned});
  }
  trial.Store(sum);

  EXPECT_NO_FAULTS(trial.Run());
}

TEST(ACostlyProgram, CallsItsFunctionsAndGetsTheBitsOfInlinedOnes) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Array values = ModestSamples(dtype, {1001}, 1);
    std::vector<std::vector<std::byte>> results;
    for (const int repeats : {1, 120}) {
      KernelTrial trial(values.shape());
      const int x = trial.Load(values);
      std::vector<int> steps;
      for (int i = 0; i < repeats; ++i) {
        steps = {trial.Apply(Op::kTan, {x}), trial.Apply(Op::kAtan2, {x, x}),
                 trial.Apply(Op::kExp, {x})};
      }
      for (const int step : steps) trial.Store(step);

      EXPECT_NO_FAULTS(trial.Run());
      EXPECT_EQ(GenerateSource(trial.program(), {}).find("OutOfLine<") != std::string::npos,
                repeats > 1);
      for (int store = 0; store < 3; ++store) results.push_back(trial.stored(store));
    }
    EXPECT_TRUE(std::equal(results.begin(), results.begin() + 3, results.begin() + 3));
  }
}

// A position has no memory, so it can reach past 32 bits in a small space.
int AddFarPosition(KernelTrial& trial, int step) {
  constexpr int64_t kFar = (int64_t{1} << 40) + 1;
  return trial.Apply(Op::kAdd, {step, trial.Position({kFar, -3 * kFar})});
}

TEST(WideIndices, WorkInElementwiseKernels) {
  for (const Placement& placement :
       {Placement{}, Placement{.inner_step = -1}, Placement{.transposed = true}}) {
    for (const Shape& shape : {Shape{5, 6}, Shape{101, 130}}) {
      KernelTrial trial(shape);
      trial.Store(AddFarPosition(trial, trial.Load(ModestSamples(kInt64, shape, 1), placement)));

      EXPECT_NO_FAULTS(trial.Run());
    }
  }
}

TEST(WideIndices, WorkInFolds) {
  for (const Shape& shape : {Shape{6, 10'000}, Shape{1000, 10}}) {
    for (const bool inner : {true, false}) {
      KernelTrial trial(shape);
      const int values = trial.Load(ModestSamples(kInt64, shape, 1), {.transposed = !inner});
      trial.StoreFold(Fold::kSum, AddFarPosition(trial, values), 1, inner);

      EXPECT_NO_FAULTS(trial.Run());
    }
  }
}

TEST(WideIndices, ReachMemoryMoreThanTwoGibibytesApart) {
  constexpr int64_t kRow = 5003;
  constexpr int64_t kPitch = 5008;
  constexpr int64_t kApart = (int64_t{1} << 31) + 16;
  if (TestDevice().info().memory_bytes < 2 * kApart) {
    GTEST_SKIP() << "The device is too small. Over the stand-in, set GPUSIM_MEMORY=5GiB.";
  }
  const Program copy = {.steps = {{Step::Kind::kLoad, kUInt8}},
                        .stores = {{.step = 0, .operand = 1}}};
  const std::vector<std::byte> rows = ModestSamples(kUInt8, {2, kRow}, 1).Bytes();
  const DeviceBuffer far(TestDevice(), kApart + kRow);
  const DeviceBuffer near(TestDevice(), kPitch + kRow);
  const std::unique_ptr<Stream> stream = Must(TestDevice().OpenStream());
  Must(stream->CopyToDevice(far.data() + kApart, std::span(rows).first(kRow)));
  Must(stream->CopyToDevice(far.data(), std::span(rows).last(kRow)));

  Must(stream->Launch(
      copy, {.shape = {2, kRow},
             .operands = {{far.data() + kApart, {-kApart, 1}}, {near.data(), {kPitch, 1}}}}));

  std::vector<std::byte> copied = near.Read(*stream);
  copied.erase(copied.begin() + kRow, copied.begin() + kPitch);
  EXPECT_TRUE(copied == rows);
}

// With none to spare, results are folded a few at a time, and the scratch memory is refilled.
TEST(Scratch, DoesNotChangeABitOfAFold) {
  Options options = SharingKernels();
  options.scratch_bytes = 0;
  const std::unique_ptr<Device> frugal = Must(Open(options));
  const struct {
    Fold fold;
    Shape shape;
    bool inner;
  } cases[] = {{Fold::kSum, {5, 40'003}, true},
               {Fold::kSum, {301, 700}, false},
               {Fold::kSum, {33, 36'001}, false},
               {Fold::kArgMax, {36, 1001}, false}};

  for (const auto& [fold, shape, inner] : cases) {
    KernelTrial trial = FoldOf(fold, kFloat32, shape, inner);
    EXPECT_NO_FAULTS(trial.Run());
    const std::vector<std::byte> expected = trial.stored();
    EXPECT_NO_FAULTS(trial.Run(*frugal));
    EXPECT_TRUE(trial.stored() == expected) << reference::ToString(shape);
  }
}

}  // namespace
}  // namespace arrayd::kernels::cuda
