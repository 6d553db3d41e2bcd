// Comparisons with the reference take any NaN for any other, so these ask for the sign itself.

#include <gtest/gtest.h>

#include <vector>

#include "tests/kernels/kernel_trial.h"
#include "tests/reference/gtest_support.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels {
namespace {

using enum model::DType;
using enum model::Op;
using model::DType;
using model::Op;
using reference::Array;
using reference::FromFloat;

// A positive quiet NaN and a negative one, in each of an element's `parts`.
Array SignedNans(DType dtype, int parts) {
  const int part_size = model::SizeOf(dtype) / parts;
  std::vector<std::byte> bytes(2 * model::SizeOf(dtype), std::byte{0xFF});
  for (int part = 1; part <= parts; ++part) bytes[part * part_size - 1] = std::byte{0x7F};
  return Array::FromBytes(dtype, {2}, bytes);
}

std::vector<std::byte> Bools(bool first, bool second) {
  return {std::byte{first}, std::byte{second}};
}

TEST(Kernel, NegativeAbsAndCopysignSetTheSignOfANan) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    KernelTrial trial({2});
    const int nans = trial.Load(SignedNans(dtype, 1));
    const int negated = trial.Apply(kNegative, {nans});
    const int one = trial.Scalar(FromFloat(dtype, 1));
    const int known_positive = trial.Cast(trial.Load(reference::Ramp(kUInt8, {2})), dtype);
    for (const int step :
         {negated, trial.Apply(kCopysign, {one, negated}), trial.Apply(kAbs, {nans}),
          trial.Apply(kCopysign, {nans, known_positive})}) {
      trial.Store(trial.Apply(kSignbit, {step}));
    }

    EXPECT_NO_FAULTS(trial.Run());
    EXPECT_EQ(trial.stored(0), Bools(true, false));
    EXPECT_EQ(trial.stored(1), Bools(true, false));
    EXPECT_EQ(trial.stored(2), Bools(false, false));
    EXPECT_EQ(trial.stored(3), Bools(false, false));
  }
}

TEST(Kernel, NegativeAndConjSetTheSignsOfComplexNans) {
  for (const DType dtype : {kComplex64, kComplex128}) {
    KernelTrial trial({2});
    const int nans = trial.Load(SignedNans(dtype, 2));
    for (const Op op : {kNegative, kConj}) {
      for (const Op part : {kReal, kImag}) {
        trial.Store(trial.Apply(kSignbit, {trial.Apply(part, {trial.Apply(op, {nans})})}));
      }
    }

    EXPECT_NO_FAULTS(trial.Run());
    EXPECT_EQ(trial.stored(0), Bools(true, false));
    EXPECT_EQ(trial.stored(1), Bools(true, false));
    EXPECT_EQ(trial.stored(2), Bools(false, true));
    EXPECT_EQ(trial.stored(3), Bools(true, false));
  }
}

}  // namespace
}  // namespace arrayd::kernels
