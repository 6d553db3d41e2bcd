#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "kernels/cpu/cpu_device.h"
#include "proto/model/error.h"
#include "tests/kernels/cuda/loaded_workload.h"
#include "tests/kernels/cuda/stand_in.h"

namespace arrayd::kernels::cuda {
namespace {

using model::ErrorKind;
using testing::HasSubstr;

std::vector<std::byte> RandomBytes(int64_t bytes) {
  return RandomContents({model::DType::kFloat32, bytes}, 0);
}

TEST(Opening, AGpuThatIsNotThereSaysHowManyAre) {
  const StandIn stand_in(Settings{{"GPUSIM_DEVICES", "2"}});

  EXPECT_EQ(Must(Open({.ordinal = 1}))->info().name, "cuda:1");
  EXPECT_THAT(Open({.ordinal = 2}).status().ToString(), HasSubstr("no cuda:2: the driver sees 2"));
}

TEST(TwoGpus, CanBeDrivenInTurnByOneThread) {
  const StandIn stand_in(Settings{{"GPUSIM_DEVICES", "2"}});
  Options options = SharingKernels();
  const std::unique_ptr<Device> first = Must(Open(options));
  options.ordinal = 1;
  const std::unique_ptr<Device> second = Must(Open(options));
  const LoadedWorkload on_first(WorkloadNamed("chain", 64), *first);
  const LoadedWorkload on_second(WorkloadNamed("chain", 64), *second);
  const std::array streams = {Must(first->OpenStream()), Must(second->OpenStream())};

  Must(on_first.Launch(*streams[0]));
  Must(on_second.Launch(*streams[1]));

  EXPECT_TRUE(on_first.Result(*streams[0]) == on_second.Result(*streams[1]));
  EXPECT_EQ(stand_in.counters().faults, 0U);
}

TEST(TwoGpus, AreListedInTheDriversOrderWithTheirUuids) {
  const StandIn stand_in(Settings{
      {"GPUSIM_DEVICES", "3"}, {"CUDA_VISIBLE_DEVICES", "2,0"}, {"GPUSIM_MEMORY", "64MiB"}});

  const std::vector<DeviceInfo> gpus = Must(List());

  ASSERT_EQ(gpus.size(), 2U);
  EXPECT_EQ(gpus[1].name, "cuda:1");
  EXPECT_EQ(gpus[1].memory_bytes, 64 << 20);
  EXPECT_EQ(gpus[0].uuid, "GPU-67707573-696d-2d64-6576-6963652d3002");
  EXPECT_EQ(gpus[1].uuid, Must(Open({.ordinal = 1}))->info().uuid);
}

TEST(TwoGpus, CopyToEachOtherWithoutTheHost) {
  const StandIn stand_in(Settings{{"GPUSIM_DEVICES", "2"}});
  const std::array gpus = {Must(Open({.ordinal = 0})), Must(Open({.ordinal = 1}))};
  const std::vector<std::byte> bytes = RandomBytes(4000);
  const DeviceBuffer source(*gpus[0], 4000);
  const DeviceBuffer target(*gpus[1], 4000);
  const std::array streams = {Must(gpus[0]->OpenStream()), Must(gpus[1]->OpenStream())};

  Must(streams[0]->CopyToDevice(source.data(), bytes));
  Must(streams[1]->Await(Must(streams[0]->Record(Timing::kUntimed))));
  Must(streams[1]->CopyFrom(target.data(), *gpus[0], source.data(), 4000));
  EXPECT_EQ(stand_in.counters().bytes_host_to_device, 0U) << "a call waited for the GPU";
  Finish(*streams[1]);

  EXPECT_EQ(stand_in.counters().bytes_peer, 4000U);
  EXPECT_EQ(stand_in.counters().bytes_device_to_host, 0U);
  EXPECT_TRUE(target.Read(*streams[1]) == bytes);
}

TEST(Sharing, IsRefusedByAGpuThatCannotExport) {
  const StandIn stand_in(Settings{{"GPUSIM_SHARING", "0"}});

  EXPECT_EQ(model::KindOf(Must(Open({}))->AllocateShared(1).status()), ErrorKind::kUnsupported);
}

TEST(Sharing, RunsOutOfMemoryUntilSomeIsFreed) {
  const StandIn stand_in(Settings{{"GPUSIM_MEMORY", "3MiB"}});
  const std::unique_ptr<Device> device = Must(Open({}));
  std::unique_ptr<SharedMemory> page = Must(device->AllocateShared(1));

  EXPECT_EQ(model::KindOf(device->AllocateShared(1).status()), ErrorKind::kMemory);
  page.reset();

  EXPECT_TRUE(device->AllocateShared(1).ok());
  EXPECT_EQ(stand_in.counters().live_bytes, 0U);
  EXPECT_EQ(stand_in.counters().faults, 0U);
}

TEST(Closing, ReturnsAllMemory) {
  const StandIn stand_in;
  const std::unique_ptr<Device> keeps_the_context = Must(Open({}));
  {
    const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
    const LoadedWorkload sum(WorkloadNamed("rms_error", 192), *device);
    Must(sum.Launch(*Must(device->OpenStream())));
    ASSERT_GT(stand_in.counters().live_pinned_bytes, 0U);
  }

  EXPECT_EQ(stand_in.counters().live_bytes, 0U);
  EXPECT_EQ(stand_in.counters().live_pinned_bytes, 0U);
}

TEST(OutOfMemory, ForScratchFailsOneLaunchAndWritesNothing) {
  const Workload workload = WorkloadNamed("rms_error", 192);
  const StandIn stand_in(
      Settings{{"GPUSIM_FAIL_ALLOC", std::to_string(workload.buffers.size() + 1)}});
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const LoadedWorkload sum(workload, *device);
  const std::unique_ptr<Stream> stream = Must(device->OpenStream());
  const std::vector<std::byte> before = sum.Result(*stream);

  EXPECT_EQ(model::KindOf(sum.Launch(*stream)), ErrorKind::kMemory);
  EXPECT_TRUE(sum.Result(*stream) == before);

  EXPECT_TRUE(sum.Launch(*stream).ok());
  EXPECT_FALSE(sum.Result(*stream) == before);
  EXPECT_TRUE(device->Health().ok());
}

TEST(OutOfMemory, EndsWhenMemoryIsFreed) {
  const StandIn stand_in(Settings{{"GPUSIM_MEMORY", "8MiB"}});
  const std::unique_ptr<Device> device = Must(Open({}));
  const int64_t most = device->info().memory_bytes;
  {
    const DeviceBuffer all(*device, most);

    const absl::Status status = device->Allocate(most).status();

    EXPECT_EQ(model::KindOf(status), ErrorKind::kMemory);
    EXPECT_THAT(status.ToString(), HasSubstr(std::to_string(most) + " bytes"));
  }
  EXPECT_NE(DeviceBuffer(*device, most).data(), nullptr);
}

TEST(AStickyError, IsRepeatedByEveryLaterCall) {
  const StandIn stand_in(Settings{{"GPUSIM_STICKY_AT_LAUNCH", "2"}});
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const LoadedWorkload chain(WorkloadNamed("chain", 64), *device);
  const DeviceBuffer buffer(*device, 8);
  const std::unique_ptr<Stream> stream = Must(device->OpenStream());
  Must(chain.Launch(*stream));
  const std::shared_ptr<const Event> earlier = Must(stream->Record(Timing::kTimed));
  ASSERT_TRUE(earlier->Wait().ok());
  ASSERT_TRUE(device->Health().ok());

  Must(chain.Launch(*stream));
  // Polling alone must find the fault.
  if (const auto event = stream->Record(Timing::kUntimed); event.ok()) {
    while (!(*event)->Ready()) std::this_thread::yield();
  }

  const absl::Status fault = device->Health();
  EXPECT_EQ(model::KindOf(fault), ErrorKind::kDevice);
  EXPECT_THAT(fault.ToString(), HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS (700)"));
  EXPECT_EQ(chain.Launch(*stream), fault);
  EXPECT_EQ(stream->CopyToDevice(buffer.data(), RandomBytes(8)), fault);
  EXPECT_EQ(stream->CopyToHost(buffer.data(), 8).status(), fault);
  EXPECT_EQ(stream->Record(Timing::kUntimed).status(), fault);
  EXPECT_EQ(stream->Await(earlier), fault);
  EXPECT_EQ(earlier->Wait(), fault);
  EXPECT_EQ(earlier->Since(*earlier).status(), fault);
  EXPECT_EQ(device->Allocate(8).status(), fault);
  EXPECT_EQ(device->OpenStream().status(), fault);
}

TEST(Staging, ForALargeCopyToTheHostIsTwoPieces) {
  constexpr int64_t kBytes = 20 << 20;
  const StandIn stand_in;
  const std::unique_ptr<Device> device = Must(Open({}));
  const std::unique_ptr<Device> host = Must(cpu::Open({.threads = 1}));
  const DeviceBuffer source(*device, kBytes);
  const DeviceBuffer target(*host, kBytes);
  const std::unique_ptr<Stream> stream = Must(host->OpenStream());

  Must(stream->CopyFrom(target.data(), *device, source.data(), kBytes));
  Finish(*stream);

  EXPECT_EQ(stand_in.counters().bytes_device_to_host, uint64_t{kBytes});
  EXPECT_EQ(stand_in.counters().live_pinned_bytes, 8U << 20);
}

TEST(Staging, ForALargeUploadIsTwoPieces) {
  const StandIn stand_in;
  const std::unique_ptr<Device> device = Must(Open({}));
  const std::vector<std::byte> bytes = RandomBytes(20 << 20);
  const DeviceBuffer buffer(*device, std::ssize(bytes));
  const std::unique_ptr<Stream> stream = Must(device->OpenStream());

  Must(stream->CopyToDevice(buffer.data(), bytes));

  EXPECT_GT(stand_in.counters().live_pinned_bytes, 0U);
  EXPECT_LE(stand_in.counters().live_pinned_bytes, 8U << 20);
  EXPECT_TRUE(buffer.Read(*stream) == bytes);
}

TEST(Staging, StaysWithinItsLimitWhileTransfersGoOn) {
  constexpr int64_t kPiece = 60'000;
  constexpr int kPieces = 9;
  constexpr uint64_t kLimit = 256 << 10;
  const StandIn stand_in;
  const std::unique_ptr<Device> device = Must(Open({.pinned_bytes = kLimit}));
  const std::vector<std::byte> bytes = RandomBytes(kPiece * kPieces);
  const DeviceBuffer buffer(*device, std::ssize(bytes));
  const std::unique_ptr<Stream> stream = Must(device->OpenStream());

  std::vector<std::shared_ptr<const std::byte>> held;
  for (int64_t at = 0; at < std::ssize(bytes); at += kPiece) {
    // The halves take smaller blocks, which must make way for the downloads'.
    for (const int64_t half : {at, at + kPiece / 2}) {
      Must(stream->CopyToDevice(buffer.data() + half, std::span(bytes).subspan(half, kPiece / 2)));
    }
    Finish(*stream);
    held.push_back(Must(stream->CopyToHost(buffer.data() + at, kPiece)));
    ASSERT_LE(stand_in.counters().live_pinned_bytes, kLimit);
  }
  Finish(*stream);

  for (int i = 0; i < kPieces; ++i) {
    EXPECT_TRUE(std::equal(held[i].get(), held[i].get() + kPiece, &bytes[i * kPiece])) << i;
  }
}

}  // namespace
}  // namespace arrayd::kernels::cuda
