#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <ctime>
#include <future>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "kernels/cuda/compiler/disk_cache.h"
#include "kernels/cuda/compiler/kernel_cache.h"
#include "proto/model/error.h"
#include "tests/harness/temp_folder.h"
#include "tests/kernels/cuda/loaded_workload.h"
#include "tests/kernels/cuda/stand_in.h"

namespace arrayd::kernels::cuda {
namespace {

// Runs `body(thread)` in each of `count` threads, started together.
template <class Body>
void InThreads(int count, Body body) {
  std::latch start(count);
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      body(thread);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

std::shared_ptr<const Kernel> NewKernel() { return std::make_shared<const Kernel>(); }

TEST(Concurrently, OneCompilationHoldsUpNoOtherKernel) {
  KernelCache cache(8);
  const std::shared_ptr<const Kernel> cached =
      Must(cache.Get("cached", [] { return NewKernel(); }));
  std::latch compiling(1);
  std::latch others_served(1);
  std::jthread slow([&] {
    Must(cache.Get("slow", [&] {
      compiling.count_down();
      others_served.wait();
      return NewKernel();
    }));
  });
  compiling.wait();

  EXPECT_EQ(Must(cache.Get("cached", [] { return NewKernel(); })), cached);
  EXPECT_NE(Must(cache.Get("new", [] { return NewKernel(); })), nullptr);

  others_served.count_down();
}

// Takes far longer to compile than a warm kernel takes to run.
Workload Costly() {
  Workload workload = WorkloadNamed("haversine", 64);
  workload.arguments.shape = {1};
  Program& program = workload.program;
  while (program.steps.size() < ir::kMaxSteps) {
    const auto last = static_cast<uint16_t>(program.steps.size() - 1);
    program.steps.push_back(
        {Step::Kind::kApply, model::DType::kFloat64, model::Op::kFloorDivide, {last, 0}});
  }
  program.stores[0].step = ir::kMaxSteps - 1;
  return workload;
}

TEST(Concurrently, AWarmKernelEndsWhileAnotherStreamsKernelCompiles) {
  using std::chrono_literals::operator""ms;
  const StandIn stand_in;
  const std::unique_ptr<Device> device = Must(Open({}));
  const LoadedWorkload warm(WorkloadNamed("chain", 64), *device);
  const LoadedWorkload cold(Costly(), *device);
  const std::unique_ptr<Stream> warm_stream = Must(device->OpenStream());
  const std::unique_ptr<Stream> cold_stream = Must(device->OpenStream());
  Must(warm.Launch(*warm_stream));
  Finish(*warm_stream);

  // Only the compiler can use this much processor time here, so it is then under way.
  const std::clock_t under_way = std::clock() + CLOCKS_PER_SEC / 25;
  auto cold_launch = std::async(std::launch::async, [&] { return cold.Launch(*cold_stream); });
  while (std::clock() < under_way) {
    ASSERT_EQ(cold_launch.wait_for(10ms), std::future_status::timeout) << "it is not costly enough";
  }
  Must(warm.Launch(*warm_stream));
  Finish(*warm_stream);
  const uint64_t loaded_by_then = stand_in.counters().ptx_loads;
  Must(cold_launch.get());

  EXPECT_EQ(loaded_by_then, 1U);
  EXPECT_EQ(stand_in.counters().ptx_loads, 2U);
}

TEST(Concurrently, EachKernelIsCompiledOnce) {
  const StandIn stand_in;
  const std::unique_ptr<Device> device = Must(Open({}));
  std::vector<std::vector<std::byte>> results(6);

  InThreads(std::ssize(results), [&](int thread) {
    const LoadedWorkload loaded(WorkloadNamed(thread % 2 == 0 ? "chain" : "rms_error", 64),
                                *device);
    const std::unique_ptr<Stream> stream = Must(device->OpenStream());
    Must(loaded.Launch(*stream));
    results[thread] = loaded.Result(*stream);
  });

  EXPECT_EQ(stand_in.counters().ptx_loads, 2U);
  for (size_t thread = 2; thread < results.size(); ++thread) {
    EXPECT_TRUE(results[thread] == results[thread % 2]) << thread;
  }
}

TEST(Concurrently, AnEntryOnDiskIsAlwaysWhole) {
  const harness::TempFolder folder;
  const std::string image(100'000, 'x');
  DiskCache(folder.path(), 1 << 30).Store("key", image);

  InThreads(4, [&](int thread) {
    DiskCache cache(folder.path(), 1 << 30);
    for (int i = 0; i < 50; ++i) {
      if (thread % 2 == 0) cache.Store("key", image);
      ASSERT_TRUE(cache.Find("key") == image);
    }
  });
}

TEST(Concurrently, AStickyErrorReachesEveryWaiter) {
  const StandIn stand_in(Settings{{"GPUSIM_STICKY_AT_LAUNCH", "1"}});
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const LoadedWorkload chain(WorkloadNamed("chain", 64), *device);
  std::vector<std::unique_ptr<Stream>> streams(4);
  std::vector<absl::StatusOr<std::shared_ptr<const Event>>> events;
  for (std::unique_ptr<Stream>& stream : streams) stream = Must(device->OpenStream());
  Must(chain.Launch(*streams[0]));
  for (const std::unique_ptr<Stream>& stream : streams) {
    if (!events.empty() && events[0].ok()) stream->Await(*events[0]).IgnoreError();
    events.push_back(stream->Record(Timing::kUntimed));
  }

  // The fault surfaces in whichever call comes after it.
  InThreads(std::ssize(events), [&](int thread) {
    const absl::Status status =
        events[thread].ok() ? (*events[thread])->Wait() : events[thread].status();

    EXPECT_EQ(model::KindOf(status), model::ErrorKind::kDevice);
    EXPECT_THAT(status.ToString(), testing::HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"));
    EXPECT_EQ(status, device->Health());
  });
}

}  // namespace
}  // namespace arrayd::kernels::cuda
