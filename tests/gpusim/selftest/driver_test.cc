#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "tests/gpusim/selftest/simulator_fixture.h"

namespace arrayd::gpusim {
namespace {

constexpr char kIncrement[] = "KERNEL(int* counter) { ++*counter; }";

class Driver : public SimulatorTest {
 protected:
  static int Attribute(CUdevice_attribute attribute) {
    int value = 0;
    Ok(cuDeviceGetAttribute(&value, attribute, 0));
    return value;
  }

  static size_t FreeBytes() {
    size_t free = 0;
    size_t total = 0;
    Ok(cuMemGetInfo(&free, &total));
    return free;
  }

  static void* Resolve(const char* name, int version) {
    void* function = nullptr;
    Ok(cuGetProcAddress(name, &function, version, CU_GET_PROC_ADDRESS_DEFAULT, nullptr));
    return function;
  }
};

void Raise(void* flag) {
  *static_cast<std::atomic<bool>*>(flag) = true;
  static_cast<std::atomic<bool>*>(flag)->notify_all();
}

void AwaitRaised(void* flag) { static_cast<std::atomic<bool>*>(flag)->wait(false); }

TEST_F(Driver, DefaultDeviceIsANamedSimulatorThatNvrtcDoesNotKnow) {
  char name[64];
  Ok(cuDeviceGetName(name, sizeof name, 0));
  const int arch = Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                   Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);

  EXPECT_NE(std::string(name).find("simulator"), std::string::npos);
  EXPECT_THROW(CompileCubin(kIncrement, arch), std::runtime_error);
  EXPECT_EQ(FreeBytes(), 1 << 30);
}

TEST_F(Driver, SettingsShapeTheDevices) {
  Restart({{"GPUSIM_MEMORY", "3MiB"}, {"GPUSIM_DEVICES", "2"}, {"GPUSIM_SM_COUNT", "7"}});
  int count = 0;
  Ok(cuDeviceGetCount(&count));
  CUdevice device = 0;

  EXPECT_EQ(count, 2);
  EXPECT_EQ(cuDeviceGet(&device, 2), CUDA_ERROR_INVALID_DEVICE);
  EXPECT_EQ(FreeBytes(), 3 << 20);
  EXPECT_EQ(Attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), 7);
  EXPECT_EQ(Initialize({{"GPUSIM_DEVICES", "0"}}), CUDA_ERROR_NO_DEVICE);
  EXPECT_TRUE(Faulted(Initialize({{"GPUSIM_MEMORY", "3MB"}}), CUDA_ERROR_INVALID_VALUE,
                      {"GPUSIM_MEMORY=3MB"}));
}

TEST_F(Driver, ProcAddressesDependOnTheVersionAsked) {
  void* function = nullptr;

  EXPECT_EQ(Resolve("cuMemAlloc", 3020), reinterpret_cast<void*>(cuMemAlloc_v2));
  EXPECT_EQ(Resolve("cuMemAlloc", 2000), nullptr);
  EXPECT_EQ(Resolve("cuCtxSynchronize", 12000), reinterpret_cast<void*>(cuCtxSynchronize));
  EXPECT_EQ(Resolve("cuCtxSynchronize", 13000), reinterpret_cast<void*>(cuCtxSynchronize_v2));
  EXPECT_EQ(Resolve("cuMemAlloc_v2", 13000), nullptr);
  EXPECT_EQ(cuGetProcAddress("cuInit", &function, CUDA_VERSION + 10, 0, nullptr),
            CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Driver, CubinLoadsOnItsOwnArchitectureButDoesNotRun) {
  const std::string cubin = CompileCubin(kIncrement, 90);
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  EXPECT_EQ(cuModuleLoadData(&module, cubin.data()), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_EQ(cuModuleLoadData(&module, "junk"), CUDA_ERROR_INVALID_IMAGE);

  Restart({{"GPUSIM_ARCH", "90"}});
  Ok(cuModuleLoadData(&module, cubin.data()));

  EXPECT_EQ(Counters().cubin_loads, 1);
  EXPECT_EQ(Counters().ptx_loads, 0);
  EXPECT_EQ(cuModuleGetFunction(&function, module, "other"), CUDA_ERROR_NOT_FOUND);
  Ok(cuModuleGetFunction(&function, module, "kernel"));
  EXPECT_TRUE(Faulted(Launch(function, {}, Allocate(4)), CUDA_ERROR_NOT_SUPPORTED, {"only PTX"}));
}

TEST_F(Driver, OccupancyFollowsThreadsAndSharedMemory) {
  CUfunction kernel = Kernel(kIncrement);
  int blocks = 0;
  int threads = 0;

  Ok(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 256, 0));
  EXPECT_EQ(blocks, 8);
  Ok(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 256, 48 << 10));
  EXPECT_EQ(blocks, 4);
  Ok(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, kernel, nullptr, 0, 600));
  EXPECT_EQ(threads, 512);
  EXPECT_EQ(blocks, 16);
}

TEST_F(Driver, RunningOutOfMemoryIsNotSticky) {
  Restart({{"GPUSIM_MEMORY", "1000"}, {"GPUSIM_FAIL_ALLOC", "2"}});
  CUdeviceptr address = 0;

  Allocate(600);
  EXPECT_EQ(cuMemAlloc(&address, 1), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAlloc(&address, 401), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAlloc(&address, 400), CUDA_SUCCESS);
  EXPECT_EQ(Counters().live_bytes, 1000);
  EXPECT_EQ(Counters().faults, 0);
}

TEST_F(Driver, PoolKeepsFreedMemoryUpToItsThresholdUntilTrimmed) {
  Restart({{"GPUSIM_MEMORY", "1000"}});
  const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemoryPool pool = nullptr;
  Ok(cuMemPoolCreate(&pool, &properties));
  uint64_t figure = 500;
  Ok(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &figure));

  for (int round = 0; round < 2; ++round) {
    CUdeviceptr block = 0;
    Ok(cuMemAllocFromPoolAsync(&block, 800, pool, nullptr));
    Ok(cuMemFreeAsync(block, nullptr));
  }

  Ok(cuMemPoolTrimTo(pool, 0));
  EXPECT_EQ(FreeBytes(), 200);
  Ok(cuCtxSynchronize());
  EXPECT_EQ(FreeBytes(), 500);
  Ok(cuMemPoolTrimTo(pool, 0));
  EXPECT_EQ(FreeBytes(), 1000);
  Ok(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &figure));
  EXPECT_EQ(figure, 800);
}

TEST_F(Driver, InjectedErrorSurfacesLaterAndSticks) {
  Restart({{"GPUSIM_STICKY_AT_LAUNCH", "2"}});
  const CUdeviceptr counter = Allocate(4);
  CUfunction kernel = Kernel(kIncrement);
  CUresult callback_status = CUDA_SUCCESS;
  std::atomic<bool> gate = false;
  std::atomic<bool> host_function_ran = false;
  Ok(Execute(kernel, {}, counter));

  Ok(cuLaunchHostFunc(nullptr, AwaitRaised, &gate));
  Ok(Launch(kernel, {}, counter));
  Ok(cuLaunchHostFunc(nullptr, Raise, &host_function_ran));
  Ok(cuStreamAddCallback(
      nullptr, [](CUstream, CUresult status, void* out) { *static_cast<CUresult*>(out) = status; },
      &callback_status, 0));
  CUevent after = Record(nullptr);
  Raise(&gate);

  CUresult polled = CUDA_ERROR_NOT_READY;
  while (polled == CUDA_ERROR_NOT_READY) polled = cuEventQuery(after);
  EXPECT_TRUE(Faulted(polled, CUDA_ERROR_ILLEGAL_ADDRESS, {"GPUSIM_STICKY_AT_LAUNCH"}));
  EXPECT_EQ(cuMemFree(counter), CUDA_ERROR_ILLEGAL_ADDRESS);
  CUcontext context = nullptr;
  Ok(cuDevicePrimaryCtxRelease(0));
  EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_FALSE(host_function_ran);
  EXPECT_EQ(callback_status, CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(Counters().faults, 1);
}

TEST_F(Driver, NoStreamOvertakesAnErrorInjectedIntoTheFirstKernel) {
  for (int seed = 1; seed <= 16; ++seed) {
    Restart({{"GPUSIM_STICKY_AT_LAUNCH", "1"}, {"GPUSIM_SEED", std::to_string(seed)}});
    CUfunction kernel = Kernel(kIncrement);
    CUstream later = NewStream();
    Ok(Launch(kernel, {.stream = NewStream()}, Allocate(4)));
    Ok(Launch(kernel, {.stream = later}, Allocate(4)));

    EXPECT_EQ(cuStreamSynchronize(later), CUDA_ERROR_ILLEGAL_ADDRESS) << "seed " << seed;
  }
}

TEST_F(Driver, CopiesAreCountedByDirectionInTheCountersFile) {
  const std::string path = testing::TempDir() + "gpusim-counters-" + std::to_string(getpid());
  Restart({{"GPUSIM_COUNTERS", path}, {"GPUSIM_DEVICES", "2"}});
  CUcontext first = UseDevice(0);
  const CUdeviceptr source = Upload<int>({1, 2, 3});
  CUcontext second = UseDevice(1);
  const CUdeviceptr copy = Allocate(8);

  Ok(cuMemcpyPeerAsync(copy, second, source + 4, first, 8, nullptr));
  EXPECT_EQ(Download<int>(copy + 4, 1)[0], 3);

  GpusimCounters counters = {};
  std::FILE* file = std::fopen(path.c_str(), "rb");
  ASSERT_NE(file, nullptr);
  EXPECT_EQ(std::fread(&counters, sizeof counters, 1, file), 1);
  std::fclose(file);
  std::remove(path.c_str());
  EXPECT_EQ(counters.bytes_host_to_device, 12);
  EXPECT_EQ(counters.bytes_device_to_device, 8);
  EXPECT_EQ(counters.bytes_device_to_host, 4);
  EXPECT_EQ(counters.live_bytes, 20);
}

TEST_F(Driver, WorkIsDeferredAndPollingAloneFinishesIt) {
  CUstream stream = NewStream();
  const CUdeviceptr counter = Upload<int>({0});
  CUevent start = Record(stream, CU_EVENT_DEFAULT);
  Ok(Launch(Kernel(kIncrement), {.stream = stream}, counter));
  CUevent end = Record(stream, CU_EVENT_BLOCKING_SYNC);
  float milliseconds = -1;

  EXPECT_EQ(Counters().launches, 0);
  EXPECT_EQ(cuEventQuery(end), CUDA_ERROR_NOT_READY);
  while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) {
  }

  EXPECT_EQ(Download<int>(counter, 1)[0], 1);
  Ok(cuEventElapsedTime(&milliseconds, start, end));
  EXPECT_GE(milliseconds, 0);
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, Record(stream)), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(Driver, DefaultStreamIsOrderedWithBlockingStreams) {
  CUstream blocking = NewStream(CU_STREAM_DEFAULT);
  const CUdeviceptr counter = Allocate(4);
  CUfunction kernel = Kernel(kIncrement);

  for (int value = 0; value < 20; ++value) {
    Ok(cuMemsetD32(counter, value, 1));
    Ok(Launch(kernel, {.stream = blocking}, counter));
    EXPECT_EQ(Download<int>(counter, 1)[0], value + 1);
  }
}

TEST_F(Driver, HostFunctionRunsUnaskedStallsOnlyItsStreamAndCannotCallTheDriver) {
  CUstream stalled = NewStream();
  CUstream other = NewStream();
  std::atomic<bool> gate = false;
  std::atomic<bool> done = false;
  CUresult inner = CUDA_SUCCESS;
  Ok(cuLaunchHostFunc(stalled, AwaitRaised, &gate));
  Ok(cuLaunchHostFunc(
      stalled, [](void* out) { *static_cast<CUresult*>(out) = cuCtxSynchronize(); }, &inner));
  Ok(cuLaunchHostFunc(stalled, Raise, &done));

  Ok(Launch(Kernel(kIncrement), {.stream = other}, Allocate(4)));
  Ok(cuStreamSynchronize(other));
  EXPECT_FALSE(done);
  Raise(&gate);
  AwaitRaised(&done);

  Ok(cuStreamSynchronize(stalled));
  EXPECT_EQ(inner, CUDA_ERROR_NOT_PERMITTED);
}

TEST_F(Driver, OtherThreadsEnqueueWhileOneWaitsForAKernel) {
  Restart({{"GPUSIM_WATCHDOG", "1000000000000"}});
  CUfunction spin = Kernel("KERNEL(volatile int* flag) { while (*flag != 1) {} }");
  void* flag = nullptr;
  Ok(cuMemAllocHost(&flag, 4));
  Ok(Launch(spin, {}, flag));
  std::thread waiter([event = Record(nullptr)] {
    UseDevice(0);
    EXPECT_EQ(cuEventSynchronize(event), CUDA_SUCCESS);
  });
  while (Counters().launches == 0) std::this_thread::yield();

  EXPECT_EQ(Launch(Kernel(kIncrement), {.stream = NewStream()}, Allocate(4)), CUDA_SUCCESS);

  std::atomic_ref(*static_cast<int*>(flag)) = 1;
  waiter.join();
}

TEST_F(Driver, ManyThreadsShareTheDevice) {
  constexpr int kRounds = 300;
  const std::string ptx = CompilePtx(kIncrement);
  const auto client = [&](bool polls) {
    UseDevice(0);
    CUfunction kernel = Load(ptx);
    CUstream stream = NewStream();
    for (int round = 0; round < kRounds; ++round) {
      CUdeviceptr counter = 0;
      int result = 0;
      Ok(cuMemAllocAsync(&counter, 4, stream));
      Ok(cuMemcpyHtoDAsync(counter, &round, 4, stream));
      Ok(Launch(kernel, {.stream = stream}, counter));
      Ok(cuMemcpyDtoHAsync(&result, counter, 4, stream));
      Ok(cuMemFreeAsync(counter, stream));
      while (polls && cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) {
      }
      Ok(cuStreamSynchronize(stream));
      ASSERT_EQ(result, round + 1);
    }
  };

  std::thread threads[] = {std::thread(client, false), std::thread(client, false),
                           std::thread(client, true), std::thread(client, true)};
  for (std::thread& thread : threads) thread.join();

  EXPECT_EQ(Counters().launches, 4 * kRounds);
  EXPECT_EQ(Counters().live_bytes, 0);
}

}  // namespace
}  // namespace arrayd::gpusim
