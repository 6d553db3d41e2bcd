// How often a stream calls the driver, and how it waits.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "kernels/share.h"
#include "tests/kernels/cuda/stand_in.h"
#include "tests/kernels/device_fixture.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;

const Settings kRecording = {{"GPUSIM_RECORD", "1"}, {"GPUSIM_ARCH", "200"}};

absl::Status Count(Stream& stream, const DeviceBuffer& target, int64_t length) {
  return stream.Launch(
      {.steps = {{Step::Kind::kPosition, DType::kInt64}}, .stores = {{.step = 0, .operand = 1}}},
      {.shape = {length}, .operands = {{nullptr, {1}}, {target.data(), {8}}}});
}

int64_t CallsOf(const StandIn& stand_in, const std::string& name) {
  return std::ranges::count(stand_in.calls(), name, &TracedCall::name);
}

TEST(ALoneTenant, TakesAtMostThreeDriverCallsForALaunchAndItsEvent) {
  constexpr int kRounds = 1024;
  const StandIn stand_in(kRecording);
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const DeviceBuffer target(*device, 8 << 24);
  for (const int64_t length : {100, 1 << 20, 1 << 24}) {
    const auto share = std::make_shared<Share>(1);
    const std::unique_ptr<Stream> stream = Must(device->OpenStreamFor(share));
    const auto calls_in_a_loop = [&] {
      const uint64_t before = stand_in.counters().driver_calls;
      for (int i = 0; i < kRounds; ++i) {
        Must(Count(*stream, target, length));
        Must(stream->Record(Timing::kUntimed));
      }
      return stand_in.counters().driver_calls - before;
    };
    calls_in_a_loop();

    EXPECT_LE(calls_in_a_loop(), 3U * kRounds) << length;
  }
}

TEST(TwoTenants, HaveEveryTurnTimedFromTheSecondOnesFirst) {
  const StandIn stand_in(kRecording);
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const DeviceBuffer target(*device, 8 << 20);
  const std::unique_ptr<Stream> first = Must(device->OpenStreamFor(std::make_shared<Share>(1)));
  const std::unique_ptr<Stream> second = Must(device->OpenStreamFor(std::make_shared<Share>(1)));
  const auto events_for = [&](Stream& stream) {
    const int64_t before = CallsOf(stand_in, "cuEventRecord");
    Must(Count(stream, target, 1 << 20));
    return CallsOf(stand_in, "cuEventRecord") - before;
  };
  events_for(*first);
  ASSERT_EQ(events_for(*first), 1);

  for (Stream* stream : {second.get(), first.get(), first.get(), second.get()}) {
    EXPECT_EQ(events_for(*stream), 2);
  }
}

TEST(AWait, PollsOnlyForTheLastWorkOfAStreamAndOnlyAsLongAsItMay) {
  struct Case {
    std::chrono::seconds poll_time;
    bool work_follows;
    uint64_t blocking_waits;
  };
  for (const Case& trial : {Case{std::chrono::seconds(60), false, 0},
                            Case{std::chrono::seconds(60), true, 1}, Case{{}, false, 1}}) {
    const StandIn stand_in;
    Options options = SharingKernels();
    options.poll_time = trial.poll_time;
    const std::unique_ptr<Device> device = Must(Open(options));
    const DeviceBuffer target(*device, 800);
    const std::unique_ptr<Stream> stream = Must(device->OpenStream());
    Must(Count(*stream, target, 100));
    const std::shared_ptr<const Event> counted = Must(stream->Record(Timing::kUntimed));
    if (trial.work_follows) Must(stream->Record(Timing::kTimed));

    Must(counted->Wait());

    EXPECT_EQ(stand_in.counters().host_waits, trial.blocking_waits);
    const uint64_t calls = stand_in.counters().driver_calls;
    EXPECT_TRUE(counted->Ready());
    EXPECT_EQ(stand_in.counters().driver_calls, calls) << "it was asked twice";
  }
}

TEST(AScalarResult, ReachesTheHostWithoutACopyUntilMoreIsQueued) {
  const StandIn stand_in;
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const DeviceBuffer sum(*device, 8);
  const std::unique_ptr<Stream> stream = Must(device->OpenStream());
  const auto add_up = [&](int64_t length) {
    Must(stream->Launch(
        {.steps = {{Step::Kind::kPosition, DType::kInt64}},
         .stores = {{.step = 0, .operand = 1}},
         .fold = Fold::kSum},
        {.shape = {length}, .operands = {{nullptr, {1}}, {sum.data(), {0}}}, .reduced_rank = 1}));
  };
  std::vector<std::pair<std::shared_ptr<const std::byte>, int64_t>> results;

  for (const int64_t length : {10, 8000, 100'000}) {
    add_up(length);
    EXPECT_EQ(stream->MirroredResult(sum.data(), 4), nullptr);
    results.emplace_back(stream->MirroredResult(sum.data(), 8), length * (length - 1) / 2);
  }
  Finish(*stream);

  for (const auto& [bytes, expected] : results) {
    ASSERT_NE(bytes, nullptr);
    EXPECT_EQ(std::memcmp(bytes.get(), &expected, 8), 0) << expected;
  }
  EXPECT_EQ(stand_in.counters().bytes_device_to_host, 0U);
  add_up(10);
  Must(stream->CopyToDevice(sum.data(), std::vector<std::byte>(8)));
  EXPECT_EQ(stream->MirroredResult(sum.data(), 8), nullptr);
}

TEST(PinnedMemory, OutlastsItsOwnerUntilATrimOrUntilTheLimitIsInTheWay) {
  constexpr int64_t kBytes = 1 << 20;
  const StandIn stand_in;
  const std::unique_ptr<Device> device = Must(Open({.pinned_ring_bytes = 2 * kBytes}));
  using Memory = std::shared_ptr<std::vector<std::byte>>;
  const auto fresh = [&] { return std::make_shared<std::vector<std::byte>>(kBytes); };
  const auto pin = [&](const Memory& memory) { return device->Pin(*memory, memory); };
  Memory first = fresh();
  Memory second = fresh();
  const Memory third = fresh();
  ASSERT_TRUE(pin(first) && pin(second) && pin(first));
  EXPECT_FALSE(pin(third));

  const std::weak_ptr<void> watched = std::exchange(first, nullptr);
  EXPECT_FALSE(watched.expired());
  EXPECT_EQ(stand_in.counters().device_waits, 0U);
  EXPECT_TRUE(pin(third));
  EXPECT_TRUE(watched.expired());
  second.reset();
  device->Trim();

  EXPECT_EQ(CallsOf(stand_in, "cuMemHostRegister"), 3);
  EXPECT_EQ(CallsOf(stand_in, "cuMemHostUnregister"), 2);
}

}  // namespace
}  // namespace arrayd::kernels::cuda
