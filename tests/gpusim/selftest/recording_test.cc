// What the stand-in tells of a program's use of the driver, and the troubles that it can inject.

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <thread>

#include "tests/gpusim/selftest/simulator_fixture.h"

namespace arrayd::gpusim {
namespace {

constexpr char kTrap[] = "KERNEL(int* data) { *data = 1; __trap(); }";
constexpr char kIncrement[] = "KERNEL(int* counter) { ++*counter; }";
constexpr size_t kMiB = 1 << 20;

std::string TracePath() { return testing::TempDir() + "gpusim-trace-" + std::to_string(getpid()); }

std::vector<std::string> TakeTrace() {
  std::vector<std::string> lines;
  std::ifstream trace(TracePath());
  for (std::string line; std::getline(trace, line);) lines.push_back(line);
  std::remove(TracePath().c_str());
  return lines;
}

using Recording = SimulatorTest;
using Calls = SimulatorTest;
using HostMemory = SimulatorTest;
using Pages = SimulatorTest;
using OldDriver = SimulatorTest;

TEST_F(Recording, IsAnH100ThatRunsNothingAtAnySize) {
  Restart({{"GPUSIM_RECORD", "1"}});
  constexpr size_t kBytes = size_t{70} << 30;
  int multiprocessors = 0;
  Ok(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  CUdeviceptr data = Allocate(kBytes);

  Ok(cuMemsetD8(data, 7, kBytes));
  Ok(cuMemcpyDtoD(data, data + kBytes / 2, kBytes / 2));
  Ok(Launch(Load(CompileCubin(kTrap, 90)), {1 << 30, 1024}, data));

  EXPECT_EQ(multiprocessors, 132);
  EXPECT_EQ(cuEventQuery(Record(nullptr)), CUDA_SUCCESS);
  EXPECT_EQ(Counters().launches, 1);
  EXPECT_EQ(Counters().bytes_device_to_device, kBytes / 2);
  int last = -1;
  Ok(cuMemcpyDtoH(&last, data + kBytes - sizeof last, sizeof last));
  EXPECT_EQ(last, 0);
  EXPECT_EQ(cuMemAlloc(&data, kBytes), CUDA_ERROR_OUT_OF_MEMORY);
}

TEST_F(Recording, StillChecksAddressesAndLimits) {
  Restart({{"GPUSIM_RECORD", "1"}});
  const CUdeviceptr data = Allocate(64);

  EXPECT_TRUE(Faulted(cuMemsetD8(data, 0, 65), CUDA_ERROR_INVALID_VALUE, {"out of bounds"}));
  EXPECT_TRUE(Faulted(Launch(Kernel(kTrap), {1, 1025}, data), CUDA_ERROR_INVALID_VALUE, {"1025"}));
  Ok(cuMemsetD8(data, 0, 64));
  Ok(cuMemFree(data));
  EXPECT_TRUE(Faulted(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, {"freed"}));
}

TEST_F(Recording, SamplesTheFirstBlockOnZerosEachTime) {
  Restart({{"GPUSIM_RECORD", "1"},
           {"GPUSIM_SAMPLE", "1"},
           {"GPUSIM_ARCH", "200"},
           {"GPUSIM_TRACE", TracePath()}});
  CUfunction kernel = Kernel(R"(KERNEL(int* data, int count) {
    for (int i = blockIdx.x * 32 + threadIdx.x; i < count; i += gridDim.x * 32) {
      if (data[i]++ != 0) __trap();
    }
  })");
  const CUdeviceptr data = Allocate(32'000 * sizeof(int));

  Ok(Launch(kernel, {10, 32}, data, 32'000));
  Ok(Launch(kernel, {100, 32}, data, 32'000));
  Ok(Launch(Kernel(kTrap), {}, data));

  const std::vector<std::string> lines = TakeTrace();
  EXPECT_THAT(lines.end()[-5], testing::ContainsRegex("instructions=[0-9]{5} sectors=800$"));
  EXPECT_THAT(lines.end()[-4], testing::ContainsRegex("instructions=[0-9]{4} sectors=80$"));
  EXPECT_THAT(lines.back(), testing::EndsWith("sampled=0"));
  EXPECT_EQ(Counters().thread_instructions, 0);
}

TEST_F(Calls, AreTracedWithTheirGrids) {
  Restart({{"GPUSIM_TRACE", TracePath()}});

  Ok(Launch(Kernel(kIncrement), {3, 64, 16}, Allocate(4)));

  const std::vector<std::string> lines = TakeTrace();
  EXPECT_EQ(lines.size(), Counters().driver_calls);
  EXPECT_THAT(lines, testing::Contains("cuMemAlloc bytes=4"));
  EXPECT_EQ(lines.back(), "cuLaunchKernel kernel=kernel module=1 blocks=3 threads=64 shared=16");
}

TEST_F(Calls, AreCountedByWhatTheyMayWaitFor) {
  const CUdeviceptr data = Allocate(4);
  CUstream stream = NewStream();
  const uint64_t before = Counters().driver_calls;

  Ok(cuStreamQuery(stream));
  Ok(cuStreamSynchronize(stream));
  Download<int>(data, 1);
  EXPECT_EQ(Counters().device_waits, 0);
  Ok(cuMemFree(data));

  EXPECT_EQ(Counters().driver_calls - before, 4);
  EXPECT_EQ(Counters().polls, 1);
  EXPECT_EQ(Counters().host_waits, 2);
  EXPECT_EQ(Counters().device_waits, 1);
}

TEST_F(Calls, OfALibraryCountOnceAndOnlyItsFirstProductStalls) {
  const uint64_t before = Counters().driver_calls;

  for (int product = 0; product < 2; ++product) {
    EXPECT_EQ(gpusimBeginLibraryCall("cublasGemmEx", ""), 0);
    Ok(cuMemFree(Allocate(4)));
    Ok(cuCtxSynchronize());
    gpusimEndLibraryCall("cublasGemmEx");
  }

  EXPECT_EQ(Counters().driver_calls - before, 2);
  EXPECT_EQ(Counters().host_waits, 0);
  EXPECT_EQ(Counters().device_waits, 1);
}

TEST_F(Calls, ThatAreDelayedHoldUpNoOtherThread) {
  Restart({{"GPUSIM_DELAYS", "cuMemAl*#2=1000000"}});
  Allocate(4);
  std::thread slow([] {
    UseDevice(0);
    Allocate(100);
  });
  while (Counters().delayed_calls == 0) std::this_thread::yield();

  Allocate(4);
  EXPECT_EQ(Counters().live_bytes, 8);

  gpusimEndDelays();
  slow.join();
  EXPECT_EQ(Counters().live_bytes, 108);
  EXPECT_EQ(Counters().delayed_calls, 0);
}

TEST_F(Calls, FailWhereTheyAreToldTo) {
  Restart({{"GPUSIM_FAILURES", "cuMemAlloc#2=2,cuStreamCreate*=801"}});
  CUdeviceptr address = 0;
  CUstream stream = nullptr;

  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_SUCCESS);
  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_SUCCESS);
  EXPECT_EQ(cuStreamCreate(&stream, 0), CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(cuStreamCreate(&stream, 0), CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(Counters().live_bytes, 8);
  EXPECT_TRUE(Faulted(Initialize({{"GPUSIM_FAILURES", "cuMemAlloc#x=2"}}), CUDA_ERROR_INVALID_VALUE,
                      {"GPUSIM_FAILURES"}));
}

TEST_F(Pages, AreWholeForLargeAllocationsAndSharedBySmallOnes) {
  Restart({{"GPUSIM_PAGES", "1"}, {"GPUSIM_MEMORY", "6MiB"}});
  CUdeviceptr address = 0;

  const std::vector<CUdeviceptr> held = {Allocate(2 * kMiB + 1), Allocate(kMiB), Allocate(1)};

  EXPECT_EQ(cuMemAlloc(&address, kMiB), CUDA_ERROR_OUT_OF_MEMORY);
  for (const CUdeviceptr each : held) Ok(cuMemFree(each));
  EXPECT_EQ(cuMemAlloc(&address, 6 * kMiB), CUDA_SUCCESS);
}

TEST_F(HostMemory, IsReachedByKernelsOnlyWhileItIsRegistered) {
  std::vector<int> host = {41, 0};
  CUfunction kernel = Kernel(kIncrement);
  CUdeviceptr mapped = 0;
  Ok(cuMemHostRegister(host.data(), 8, CU_MEMHOSTREGISTER_DEVICEMAP));
  Ok(cuMemHostGetDevicePointer(&mapped, host.data(), 0));

  Ok(Execute(kernel, {}, mapped));

  EXPECT_EQ(host[0], 42);
  EXPECT_EQ(cuMemHostRegister(&host[1], 4, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  EXPECT_EQ(cuMemFreeHost(host.data()), CUDA_ERROR_INVALID_VALUE);
  Ok(cuMemHostUnregister(host.data()));
  EXPECT_EQ(Counters().live_pinned_bytes, 0);
  EXPECT_EQ(Execute(kernel, {}, mapped), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(OldDriver, RefusesWhatANewerCudaMade) {
  Restart({{"GPUSIM_DRIVER_VERSION", "12010"}, {"GPUSIM_ARCH", "90"}});
  int version = 0;
  void* function = nullptr;
  CUmodule module = nullptr;
  Ok(cuDriverGetVersion(&version));

  EXPECT_EQ(version, 12010);
  EXPECT_EQ(cuGetProcAddress("cuInit", &function, 12020, 0, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuModuleLoadData(&module, CompilePtx(kIncrement).data()),
            CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  EXPECT_EQ(cuModuleLoadData(&module, CompileCubin(kIncrement, 90).data()),
            CUDA_ERROR_INVALID_IMAGE);
}

}  // namespace
}  // namespace arrayd::gpusim
