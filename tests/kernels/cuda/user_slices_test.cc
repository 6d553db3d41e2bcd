// Users' kernels that pause, and go on in a later launch. These also run on a real GPU.
#include <gtest/gtest.h>

#include <future>

#include "kernels/meter.h"
#include "kernels/share.h"
#include "proto/ir/fault.h"
#include "proto/model/error.h"
#include "tests/functions/random_function.h"
#include "tests/functions/trial.h"
#include "tests/kernels/cuda/stand_in.h"
#include "tests/kernels/cuda/user_functions.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;
using reference::Listed;
using reference::Ramp;
using std::chrono::microseconds;

constexpr int64_t kEndless = -1;
// Every look at the clock ends such a slice, and none ends the other.
constexpr microseconds kShortest{1};
constexpr microseconds kLongest = std::chrono::seconds(1);

std::unique_ptr<Device> WithSlicesOf(microseconds time, Options options = SharingKernels()) {
  options.slice_time = time;
  return Must(Open(options));
}

class UserSlices : public testing::Test {
 protected:
  // Its status word.
  uint64_t ExpectTheSameInSlices(const FunctionTrial& trial) {
    const FunctionTrial::Outcome sliced = trial.Run(*sliced_);
    const FunctionTrial::Outcome unbroken = trial.Run(*unbroken_);
    EXPECT_EQ(trial.Check(sliced), "");
    EXPECT_EQ(trial.Check(unbroken), "");
    EXPECT_TRUE(sliced.fault != 0 || sliced.results == unbroken.results);
    return sliced.fault;
  }

  const std::unique_ptr<Device> sliced_ = WithSlicesOf(kShortest);
  const std::unique_ptr<Device> unbroken_ = WithSlicesOf(kLongest);
};

TEST_F(UserSlices, ResumeInnerLoopsOfUnequalLength) {
  FunctionTrial trial(NestedSums(), {9, 37}, 0);
  trial.Pass(0, Ramp(DType::kInt64, {37}));

  EXPECT_EQ(ExpectTheSameInSlices(trial), 0U);
}

TEST_F(UserSlices, GiveEachThreadSeveralElements) {
  Options options = SharingKernels();
  options.scratch_bytes = 4 << 10;  // For the frames of a few blocks.
  FunctionTrial trial(NestedSums(), {700, 5}, 0);
  trial.Pass(0, Listed(DType::kInt64, {0, 20, 3, 1, 2}));

  EXPECT_EQ(trial.Check(trial.Run(*WithSlicesOf(kShortest, options))), "");
}

TEST_F(UserSlices, NeedNoPinnedMemory) {
  Options options = SharingKernels();
  options.pinned_bytes = 0;
  FunctionTrial trial(NestedSums(), {40}, 0);
  trial.Pass(0, Ramp(DType::kInt64, {40}));

  EXPECT_EQ(trial.Check(trial.Run(*WithSlicesOf(kShortest, options))), "");
}

TEST_F(UserSlices, CountEachStepOnce) {
  FunctionTrial trial(NestedSums(), {33}, 0);
  trial.Pass(0, Ramp(DType::kInt64, {33}));
  trial.most_steps = trial.Expected(NestedSums()->function()).back().steps;

  EXPECT_EQ(ExpectTheSameInSlices(trial), 0U);
  // In the outer loop, and in each of the inner one's unrolled turns.
  for (int i = 0; i < 16; ++i) {
    trial.most_steps -= i == 0 ? 1 : 5;
    EXPECT_NE(ExpectTheSameInSlices(trial), 0U);
  }
}

TEST_F(UserSlices, ReportAFailureUnlessTheLimitComesFirst) {
  FunctionTrial trial(FailsAfter(), {1}, 0);
  trial.Pass(1, Listed(DType::kInt64, {kEndless}));
  for (const int turns : {300, 301, 302, 303}) {
    trial.Pass(0, Listed(DType::kInt64, {static_cast<long double>(turns)}));
    trial.most_steps = (turns + 1) * FailsAfter()->steps_of_turn(1);

    EXPECT_EQ(ExpectTheSameInSlices(trial), ir::FaultWord(/*statement=*/8));
    --trial.most_steps;
    EXPECT_EQ(ExpectTheSameInSlices(trial), ir::FaultWord(/*statement=*/1));
  }
}

TEST_F(UserSlices, ReportAnIndexThatALaterOneMeets) {
  FunctionTrial trial(SumOfFirst(), {100, 3}, 0);
  trial.Pass(0, Listed(DType::kInt64, {3, 501, 500}));
  trial.Pass(1, Ramp(DType::kInt64, {500}));

  EXPECT_EQ(ExpectTheSameInSlices(trial), ir::FaultWord(/*statement=*/6, /*axis=*/0, 500));
}

// These pause in straight code, call their gathers, and keep variables in scratch memory.
TEST_F(UserSlices, ResumeLargeFunctions) {
  const auto functions = HardFunctions(320);
  for (const char* name : {"gathers", "live values", "nested loops"}) {
    SCOPED_TRACE(name);
    FunctionTrial trial(functions.at(name), {35}, 0);
    trial.Pass(0, Ramp(functions.at(name)->function().parameters[0].dtype, {35}));
    trial.Pass(1, Listed(DType::kInt64, {name[0] == 'n' ? 1.0L : 3.0L}));
    trial.Pass(2, Listed(DType::kInt64, {3, -1, 5, 1, 2, 0, -3}));
    EXPECT_EQ(ExpectTheSameInSlices(trial), 0U);

    trial.Pass(2, Listed(DType::kInt64, {1, -3}));
    EXPECT_EQ(ExpectTheSameInSlices(trial) != 0, name[0] == 'g');
  }
}

TEST_F(UserSlices, OfRandomFunctionsMatchTheReference) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    ExpectTheSameInSlices(
        {Must(ir::Verify(ir::RandomFunction(seed, {.faults = true}))), {70}, seed});
  }
}

TEST_F(UserSlices, AreMeteredWithTheirCompiling) {
  for (const microseconds time : {kShortest, kLongest}) {
    const std::unique_ptr<Device> device = WithSlicesOf(time, Options{});
    const UniformCall call(*device, NestedSums(), 32, 60);
    const auto share = std::make_shared<Share>(1);
    const std::unique_ptr<Stream> stream = Must(device->OpenStreamFor(share));
    const auto meter = std::make_shared<Meter>();
    {
      const Metering metering(*stream, meter);
      Must(call.Run(*stream));
      Must(call.Run(*stream));
    }
    Finish(*stream);
    device->SettleShares();

    EXPECT_EQ(meter->running.pieces() > 2, time == kShortest);
    EXPECT_GT(meter->charged().count(), 0);
    EXPECT_EQ(meter->charged(), share->device_time());
    EXPECT_EQ(meter->compiling.pieces(), 1);
    EXPECT_GE(meter->compiling.length().count(), share->compiling().nanoseconds);
    EXPECT_EQ(share->compiling().compiles, 1);
  }
}

TEST_F(UserSlices, TakeTheirFramesFromTheTenantsScratchMemory) {
  struct Refusing final : ScratchSource {
    absl::StatusOr<std::byte*> Take(int64_t bytes) override {
      asked = bytes;
      return model::Error(model::ErrorKind::kMemory, "over the quota");
    }
    int64_t asked = 0;
  } source;
  const UniformCall call(*sliced_, NestedSums(), 512, 3);
  const std::unique_ptr<Stream> stream = Must(sliced_->OpenStream());
  stream->TakeScratchFrom(source);

  EXPECT_EQ(model::KindOf(call.Run(*stream)), model::ErrorKind::kMemory);

  EXPECT_GE(source.asked, 512 * 3 * int64_t{sizeof(int64_t)});  // For i, j and the sum.
}

TEST(AUserKernelsIndex, IsCheckedInAll64BitsWhateverTheExtent) {
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const DeviceBuffer element(*device, sizeof(int64_t));
  // Each element of the table is its next index.
  UniformCall call(*device, HardFunctions(20).at("gathers"), 1, 1);
  const std::unique_ptr<Stream> stream = Must(device->OpenStream());
  constexpr int64_t kWord = int64_t{1} << 32;

  for (const int64_t extent : {int64_t{7}, kWord / 2 - 1, kWord / 2, 2 * kWord + 3}) {
    call.PassWhole(element.data(), extent);
    for (const int64_t index :
         {extent - 1, extent, -extent, -extent - 1, kWord + 1, -kWord, INT64_MAX, INT64_MIN}) {
      Must(stream->CopyToDevice(element.data(), std::as_bytes(std::span(&index, 1))));
      Must(call.Run(*stream));

      EXPECT_EQ(call.Fault(*stream) == 0, index >= -extent && index < extent)
          << index << " of " << extent;
    }
  }
}

TEST(AnEndlessUserKernel, LetsAnotherTenantThroughAndCanBeCancelled) {
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const UniformCall endless(*device, NestedSums(), 1 << 20, kEndless);
  const UniformCall brief(*device, NestedSums(), 1, 4);
  const auto hog = std::make_shared<Share>(1);
  const std::unique_ptr<Stream> hogs = Must(device->OpenStreamFor(hog));
  const std::unique_ptr<Stream> other = Must(device->OpenStreamFor(std::make_shared<Share>(1)));
  auto running = std::async(std::launch::async, [&] { return endless.Run(*hogs); });
  const auto is_running = [&] {
    return running.wait_for(microseconds(100)) == std::future_status::timeout;
  };
  while (hog->device_time().count() == 0 && is_running()) device->SettleShares();

  EXPECT_TRUE(brief.Run(*other).ok());
  EXPECT_EQ(brief.FirstResult(*other), 11);
  EXPECT_TRUE(is_running());

  hogs->Cancel();
  EXPECT_TRUE(running.get().ok());
}

}  // namespace
}  // namespace arrayd::kernels::cuda
