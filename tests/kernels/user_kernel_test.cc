#include <gtest/gtest.h>

#include <algorithm>

#include "proto/ir/fault.h"
#include "tests/functions/counter.h"
#include "tests/functions/random_function.h"
#include "tests/functions/trial.h"
#include "tests/kernels/routine_trial.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels {
namespace {

using model::DType;

// On CUDA each function is a compilation.
int SeedsFor(int on_cpu) { return OnCpu() ? on_cpu : on_cpu / 25; }

reference::Shape ShapeFor(int seed) {
  const std::vector<reference::Shape> shapes = {{131},      {5, 37}, {1},  {70, 3},
                                                {2, 3, 17}, {7},     {700}};
  return shapes[seed % shapes.size()];
}

std::string Try(ir::Function function, int seed) {
  const FunctionTrial trial(Must(ir::Verify(std::move(function))), ShapeFor(seed), seed);
  return trial.Check(trial.Run(TestDevice()));
}

void TryRandom(int seeds, const ir::FunctionStyle& style) {
  for (int seed = 0; seed < SeedsFor(seeds); ++seed) {
    ASSERT_EQ(Try(ir::RandomFunction(seed, style), seed), "") << "seed " << seed;
  }
}

TEST(UserKernel, MatchesReferenceInAnyDType) { TryRandom(400, {}); }

TEST(UserKernel, MatchesReferenceInCommonDTypes) {
  TryRandom(150, {.dtypes = {DType::kFloat64}});
  TryRandom(100, {.statements = 120, .dtypes = {DType::kFloat32, DType::kInt32}});
}

TEST(UserKernel, MatchesReferenceWithElementaryFunctions) { TryRandom(250, {.inexact_ops = true}); }

TEST(UserKernel, ReportsTheFaultOfOneElement) { TryRandom(250, {.faults = true}); }

TEST(UserKernel, RunsWhateverChangedFunctionTheVerifierAccepts) {
  reference::Random random(1);
  for (int seed = 0; seed < SeedsFor(300); ++seed) {
    ir::Function function = ir::RandomFunction(seed, {.statements = 25});
    for (int attempt = 0; attempt < 60; ++attempt) {
      ir::Function changed = function;
      ir::Mutate(changed, random.Bits());
      if (ir::Verify(changed).ok()) function = std::move(changed);
    }

    ASSERT_EQ(Try(std::move(function), seed), "") << "seed " << seed;
  }
}

TEST(UserKernel, AnElementMayTakeExactlyItsLimit) {
  const auto counter = Must(ir::Verify(ir::Counter()));
  FunctionTrial trial(counter, {300}, 0);
  trial.Pass(0, reference::Ramp(DType::kInt64, {300}));

  trial.most_steps = 301 * counter->steps_of_turn(0);
  const FunctionTrial::Outcome within = trial.Run(TestDevice());
  EXPECT_EQ(within.fault, 0);
  EXPECT_EQ(trial.Check(within), "");

  --trial.most_steps;
  const FunctionTrial::Outcome beyond = trial.Run(TestDevice());
  EXPECT_EQ(beyond.fault, ir::FaultWord(0));
  EXPECT_EQ(trial.Check(beyond), "");
}

TEST(UserKernel, WritesEveryResultAfterAFault) {
  constexpr int64_t kCount = 200'000;
  FunctionTrial trial(Must(ir::Verify(ir::Counter())), {kCount}, 0);
  trial.Pass(0, reference::Listed(DType::kInt64, {-1}));

  const FunctionTrial::Outcome outcome = trial.Run(TestDevice());

  EXPECT_EQ(outcome.fault, ir::FaultWord(0));
  const Ints counts = ElementsOf<int64_t>(outcome.results[0]);
  EXPECT_TRUE(
      std::ranges::all_of(counts, [&](int64_t n) { return n >= 0 && n < trial.most_steps; }));
}

}  // namespace
}  // namespace arrayd::kernels
