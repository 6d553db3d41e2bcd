#include <gtest/gtest.h>

#include <set>
#include <string>
#include <vector>

#include "kernels/arguments.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels {
namespace {

using model::Dims;
using model::DType;

Arguments Collapsed(const Dims& shape, const std::vector<Dims>& strides, int reduced_rank = 0) {
  Arguments arguments = {.shape = shape, .reduced_rank = reduced_rank};
  for (const Dims& of_operand : strides) arguments.operands.push_back({.strides = of_operand});
  CollapseAxes(arguments);
  return arguments;
}

std::vector<int64_t> Offsets(const Dims& shape, const Dims& strides) {
  return reference::Offsets({shape.begin(), shape.end()}, {strides.begin(), strides.end()});
}

TEST(CollapseAxes, MergesAxesThatEveryOperandStepsThroughEvenly) {
  const Arguments arguments = Collapsed({2, 3, 4}, {{48, 16, 4}, {-12, -4, -1}, {0, 0, 0}});

  EXPECT_EQ(arguments.shape, Dims{24});
  EXPECT_EQ(arguments.operands[0].strides, Dims{4});
  EXPECT_EQ(arguments.operands[1].strides, Dims{-1});
  EXPECT_EQ(arguments.operands[2].strides, Dims{0});
}

TEST(CollapseAxes, OneUnevenOperandKeepsTwoAxesApart) {
  const Arguments arguments = Collapsed({2, 3, 4}, {{12, 4, 1}, {0, 0, 1}});

  EXPECT_EQ(arguments.shape, (Dims{6, 4}));
  EXPECT_EQ(arguments.operands[1].strides, (Dims{0, 1}));
}

TEST(CollapseAxes, DropsAxesOfLengthOne) {
  EXPECT_EQ(Collapsed({1, 3, 1, 4}, {{99, 4, 77, 1}}).shape, Dims{12});
  EXPECT_EQ(Collapsed({1, 1}, {{5, 5}}, 1).shape, Dims{});
  EXPECT_EQ(Collapsed({3, 1}, {{5, 5}}, 1).reduced_rank, 0);
}

TEST(CollapseAxes, NeverMergesAKeptAxisWithAReducedOne) {
  const Arguments arguments = Collapsed({2, 3, 4, 5}, {{60, 20, 5, 1}}, 2);

  EXPECT_EQ(arguments.shape, (Dims{6, 20}));
  EXPECT_EQ(arguments.reduced_rank, 1);
}

TEST(CollapseAxes, KeepsEveryPointAtItsAddressAndPosition) {
  reference::Random random(1);
  for (int round = 0; round < 500; ++round) {
    const int64_t rank = random.Below(6);
    Dims shape(rank);
    Dims strides(rank);
    int64_t even = 1;
    for (int64_t axis = rank - 1; axis >= 0; --axis) {
      shape[axis] = 1 + random.Below(3);
      strides[axis] = random.Below(3) == 0 ? random.Below(9) - 4 : even;
      even = strides[axis] * shape[axis];
    }
    const int reduced_rank = random.Below(rank + 1);

    const Arguments after = Collapsed(shape, {strides}, reduced_rank);

    ASSERT_EQ(Offsets(after.shape, after.operands[0].strides), Offsets(shape, strides));
    ASSERT_EQ(reference::SizeOf({after.shape.end() - after.reduced_rank, after.shape.end()}),
              reference::SizeOf({shape.end() - reduced_rank, shape.end()}));
  }
}

Program Difference() {
  return {.steps = {{.kind = Step::Kind::kLoad, .dtype = DType::kInt32},
                    {.kind = Step::Kind::kScalar, .dtype = DType::kInt32},
                    {Step::Kind::kApply, DType::kInt32, model::Op::kSubtract, {0, 1}}},
          .stores = {{.step = 2, .operand = 1}}};
}

TEST(CacheKey, IsEqualForEqualPrograms) {
  EXPECT_EQ(CacheKey(Difference()), CacheKey(Difference()));
}

TEST(CacheKey, ChangesWithEveryPartOfAProgram) {
  std::vector<Program> programs(14, Difference());
  programs[1].steps[0].kind = Step::Kind::kPosition;
  programs[2].steps[0].dtype = DType::kUInt32;
  programs[3].steps[2].op = model::Op::kAdd;
  programs[4].steps[2].args = {1, 0};
  programs[5].steps[2].args[2] = 1;
  programs[6].steps[2].args[0] = 256;
  programs[7].steps.emplace_back();
  programs[8].stores[0].step = 1;
  programs[9].stores[0].operand = 2;
  programs[10].stores.emplace_back();
  programs[11].fold = Fold::kSum;
  programs[12].fold = Fold::kArgMax;
  programs[13] = {};

  std::set<std::string> keys;
  for (const Program& program : programs) keys.insert(CacheKey(program));

  EXPECT_EQ(keys.size(), programs.size());
}

TEST(Program, PrintsAsItsSteps) {
  Program program = Difference();
  program.fold = Fold::kMax;

  EXPECT_EQ(ToString(program), "load scalar subtract max store");
}

}  // namespace
}  // namespace arrayd::kernels
