#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/user/prepared.h"
#include "kernels/cpu/user/race.h"
#include "kernels/meter.h"
#include "tests/functions/counter.h"
#include "tests/functions/trial.h"
#include "tests/kernels/device_fixture.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels::cpu::user {
namespace {

using model::DType;
using Kind = ir::Statement::Kind;
using Role = ir::Variable::Role;

constexpr int64_t kEndless = -1;

// A call of ir::Counter in the host's memory.
struct Counting {
  explicit Counting(std::vector<int64_t> all) : goals(std::move(all)), counts(goals.size(), -1) {
    work.shape = {std::ssize(goals)};
    work.arguments = {{.array = {reinterpret_cast<std::byte*>(goals.data()), {sizeof(int64_t)}}}};
    work.results = {reinterpret_cast<std::byte*>(counts.data())};
    work.status = reinterpret_cast<std::byte*>(&status);
    work.most_steps = int64_t{1} << 62;
  }

  std::vector<int64_t> goals;
  std::vector<int64_t> counts;
  uint64_t status = 1;
  UserKernel work{Must(ir::Verify(ir::Counter()))};
};

struct LoneCrew {
  Share share{1};
  std::atomic<bool> cancelled = false;
  Crew crew{nullptr, share, cancelled};
};

TEST(CpuUserCall, AnEndlessLoopTakesTurnsWithOthersUntilItIsCancelled) {
  for (const int threads : {1, 3}) {
    for (const size_t points : {1, 5, 1000}) {
      const auto device = Must(Open({.threads = threads}));
      const auto hog = Must(device->OpenStream());
      const auto other = Must(device->OpenStream());
      Counting endless(std::vector(points, kEndless));
      Counting modest(std::vector<int64_t>(1000, 3000));
      hog->LendCaller(true);
      Must(hog->Run(endless.work));
      const auto ended = Must(hog->Record(Timing::kUntimed));

      Must(other->Run(modest.work));
      Finish(*other);
      EXPECT_EQ(modest.counts, modest.goals);
      EXPECT_FALSE(ended->Ready());
      hog->Cancel();

      EXPECT_TRUE(ended->Wait().ok());
    }
  }
}

TEST(CpuUserCall, OneThatWasBriefLastTimeDoesNotHoldUpItsCaller) {
  const auto stream = Must(TestDevice().OpenStream());
  Counting counting({1, 2, 3});
  Must(stream->Run(counting.work));
  Finish(*stream);
  counting.goals[1] = kEndless;

  Must(stream->Run(counting.work));

  EXPECT_FALSE(Must(stream->Record(Timing::kUntimed))->Ready());
  stream->Cancel();
}

// Long enough to pause within loops, to change threads, and to race again and again.
TEST(CpuUserCall, UnevenElementsAllEndOnAnyNumberOfThreads) {
  std::vector<int64_t> goals(10'001);
  for (int64_t i = 0; i < std::ssize(goals); ++i) goals[i] = i % 1000 == 7 ? 30'000 : i % 13;
  for (const int threads : {1, 3}) {
    const auto device = Must(Open({.threads = threads}));
    const auto stream = Must(device->OpenStream());
    Counting counting(goals);

    for (int call = 0; call < 8; ++call) {
      std::ranges::fill(counting.counts, -1);
      Must(stream->Run(counting.work));
      Finish(*stream);

      ASSERT_EQ(counting.counts, goals);
      ASSERT_EQ(counting.status, 0);
    }
  }
}

TEST(CpuUserCall, CompilesOnceAndOnTheMeter) {
  const auto stream = Must(TestDevice().OpenStream());
  Counting counting({1, 2});
  const auto meter_of_call = [&] {
    const auto meter = std::make_shared<Meter>();
    {
      const Metering metering(*stream, meter);
      Must(stream->Run(counting.work));
    }
    Finish(*stream);
    return meter;
  };

  const auto first = meter_of_call();
  const auto second = meter_of_call();

  EXPECT_GT(first->compiling.length().count(), 0);
  EXPECT_GE(first->charged(), first->compiling.length());
  EXPECT_EQ(second->compiling.pieces(), 0);
  EXPECT_GT(second->running.length().count(), 0);
  EXPECT_GT(second->charged().count(), 0);
}

TEST(CpuUserCall, ARaceGivesUpOnAnEndlessLoop) {
  const Counting endless(std::vector(300, kEndless));
  const LoneCrew lone;
  const Form form = FormFor(endless.work);
  const BoundCode code(endless.work, form, FindOrPrepare(endless.work.function, form, lone.crew));

  EXPECT_FALSE(
      Race(endless.work, code, code, lone.crew, 64, std::chrono::milliseconds(1)).challenger_wins);
}

TEST(CpuUserCall, TheCacheDropsWhatIsNotUsed) {
  const LoneCrew lone;
  const Form form;
  const auto used = Must(ir::Verify(ir::Counter()));
  const auto unused = Must(ir::Verify(ir::Counter()));
  FindOrPrepare(used, form, lone.crew);
  FindOrPrepare(unused, form, lone.crew);

  for (int i = 0; i < kMostCachedBytes / kLeastCachedBytes; ++i) {
    FindOrPrepare(Must(ir::Verify(ir::Counter())), form, lone.crew);
    ASSERT_NE(FindPrepared(*used, form), nullptr);
  }

  EXPECT_EQ(FindPrepared(*unused, form), nullptr);
}

// Each index is checked anew, so no function has longer lane code.
ir::Function ManyGathers() {
  ir::Function function{.parameters = {{DType::kInt64}, {DType::kInt64, ir::kMaxWholeRank}},
                        .variables = {{Role::kArgument, DType::kInt64}},
                        .labels = {"many gathers"}};
  ir::Statement gather{.kind = Kind::kGather, .source = 1};
  for (int axis = 1; axis <= ir::kMaxWholeRank; ++axis) {
    function.variables.push_back({.dtype = DType::kInt64});
    function.statements.push_back({Kind::kMove, {}, axis, {0}});
    gather.inputs.push_back(axis);
  }
  for (gather.target = 1; function.statements.size() < ir::kMaxStatements;) {
    std::ranges::rotate(gather.inputs, gather.inputs.begin() + 1);
    gather.target = gather.target % ir::kMaxWholeRank + 1;
    function.statements.push_back(gather);
  }
  function.results = {1};
  return function;
}

TEST(CpuUserCall, WhatIsTooLargeForMachineCodeIsInterpreted) {
  const auto function = Must(ir::Verify(ManyGathers()));
  FunctionTrial trial(function, {3}, 0);
  trial.Pass(0, reference::Listed(DType::kInt64, {0, -1, -1}));
  reference::Shape shape(ir::kMaxWholeRank, 1);
  trial.Pass(1, reference::Listed(DType::kInt64, {-1}).BroadcastTo(shape));

  const FunctionTrial::Outcome outcome = trial.Run(TestDevice(), [&](const UserKernel& work) {
    const auto stream = Must(TestDevice().OpenStream());
    Must(stream->Run(work));
    Finish(*stream);
    EXPECT_FALSE(FindPrepared(*function, FormFor(work))->is_machine_code);
  });

  EXPECT_EQ(outcome.fault, 0);
  EXPECT_EQ(trial.Check(outcome), "");
}

}  // namespace
}  // namespace arrayd::kernels::cpu::user
