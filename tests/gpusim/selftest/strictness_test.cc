#include <bit>
#include <cmath>
#include <thread>

#include "tests/gpusim/garbage.h"
#include "tests/gpusim/selftest/simulator_fixture.h"

namespace arrayd::gpusim {
namespace {

constexpr char kStoreAt[] = "KERNEL(char* base, int offset) { *(int*)(base + offset) = 1; }";

class Strictness : public SimulatorTest {
 protected:
  static CUresult LoadBody(const std::string& body, const std::string& version = "9.0") {
    const std::string ptx = ".version " + version +
                            "\n.target sm_75\n.address_size 64\n"
                            ".entry kernel() { .reg .b32 %r<2>;\n" +
                            body + "}";
    CUmodule module = nullptr;
    return cuModuleLoadData(&module, ptx.c_str());
  }
};

TEST_F(Strictness, PtxThatIsNotUnderstoodIsRejectedWithItsLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"frob.b32 %r0, %r1;", "unknown opcode: frob"},
      {"add.oddly.s32 %r0, %r1, 1;", "unknown modifier: oddly"},
      {"add.rn.s32 %r0, %r1, 1;", "unknown modifier: rn"},
      {"fma.f32 %r0, %r1, %r1, %r1;", "lacks a rounding modifier"},
      {"sin.approx.f16 %r0, %r1;", "not defined for this type"},
      {"add.s32 %r0, %r2, 1;", "unknown name: %r2"},
      {"add.s64 %r0, %r1, 1;", "too narrow"},
      {"add.s32 %r0, %r1;", "too few operands"},
      {"add.s32 %r0, %r1, 1, 2;", "too many operands"},
      {"call missing;", "not a function defined"},
      {"add.s32 %r0 %r1;", "expected ,"},
  };

  for (const auto& [body, complaint] : cases) {
    EXPECT_TRUE(Faulted(LoadBody(body), CUDA_ERROR_INVALID_PTX, {"line 5", complaint}));
  }
  EXPECT_EQ(LoadBody("ret;", "99.0"), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  EXPECT_EQ(LoadBody("ret;"), CUDA_SUCCESS);
}

TEST_F(Strictness, PtxCutShortIsAnErrorAndNeverACrash) {
  const std::string ptx = CompilePtx(kStoreAt);

  for (size_t length = ptx.find(".entry"); length < ptx.rfind('}'); length += 17) {
    CUmodule module = nullptr;
    EXPECT_EQ(cuModuleLoadData(&module, ptx.substr(0, length).c_str()), CUDA_ERROR_INVALID_PTX);
  }
}

TEST_F(Strictness, BadGlobalAccessesFault) {
  const auto store_at = [](int offset) {
    Restart({});
    return Execute(Kernel(kStoreAt), {}, Allocate(10), offset);
  };

  EXPECT_EQ(store_at(4), CUDA_SUCCESS);
  EXPECT_TRUE(Faulted(store_at(8), CUDA_ERROR_ILLEGAL_ADDRESS, {"offset 8 of the 10-byte"}));
  EXPECT_TRUE(Faulted(store_at(-4), CUDA_ERROR_ILLEGAL_ADDRESS, {"before the 10-byte"}));
  EXPECT_TRUE(Faulted(store_at(2), CUDA_ERROR_MISALIGNED_ADDRESS, {"misaligned"}));
}

TEST_F(Strictness, FreeDoesNotWaitForAKernelThatUsesTheMemory) {
  const CUdeviceptr block = Allocate(4);

  Ok(Launch(Kernel(kStoreAt), {}, block, 0));
  Ok(cuMemFree(block));

  EXPECT_TRUE(Faulted(cuMemFree(block), CUDA_ERROR_INVALID_VALUE, {"cuMemFree", "not the start"}));
  EXPECT_TRUE(Faulted(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, {"which was freed"}));
}

TEST_F(Strictness, PoolMemoryIsNotThereBeforeItsStreamAllocatesIt) {
  CUstream owner = NewStream();
  CUstream other = NewStream();
  CUdeviceptr block = 0;

  // The streams run in either order, so try until the user comes first.
  for (int attempt = 0; attempt < 64; ++attempt) {
    Ok(cuMemAllocAsync(&block, 4, owner));
    if (Execute(Kernel(kStoreAt), {.stream = other}, block, 0) != CUDA_SUCCESS) break;
  }

  EXPECT_TRUE(Faulted(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, {"not yet allocated"}));
}

TEST_F(Strictness, PoolMemoryIsGoneOnceItsStreamFreesIt) {
  CUdeviceptr block = 0;
  Ok(cuMemAllocAsync(&block, 4, nullptr));
  Ok(Launch(Kernel(kStoreAt), {}, block, 0));
  Ok(cuMemFreeAsync(block, nullptr));

  EXPECT_TRUE(Faulted(Execute(Kernel(kStoreAt), {}, block, 0), CUDA_ERROR_ILLEGAL_ADDRESS,
                      {"which was freed"}));
  EXPECT_EQ(Counters().bytes_stored, 4);
}

TEST_F(Strictness, KernelsReachPinnedMemoryButNotPageableOrAnotherDevices) {
  Restart({{"GPUSIM_DEVICES", "2"}});
  void* pinned = nullptr;
  Ok(cuMemAllocHost(&pinned, 4));
  const CUdeviceptr on_first = Allocate(4);
  int pageable = 0;

  Ok(Execute(Kernel(kStoreAt), {}, pinned, 0));
  EXPECT_EQ(*static_cast<int*>(pinned), 1);
  UseDevice(1);
  EXPECT_TRUE(Faulted(Execute(Kernel(kStoreAt), {}, on_first, 0), CUDA_ERROR_ILLEGAL_ADDRESS,
                      {"memory of device 0"}));
  UseDevice(0);
  EXPECT_TRUE(Faulted(Execute(Kernel(kStoreAt), {}, &pageable, 0), CUDA_ERROR_ILLEGAL_ADDRESS,
                      {"no device or pinned allocation"}));
}

TEST_F(Strictness, SharedAndLocalArraysAreBoundedOneByOne) {
  const auto run = [](int in_static, int in_dynamic, int in_local) {
    Restart({});
    return Execute(Kernel(R"(KERNEL(int* out, int i, int j, int k) {
      __shared__ volatile int first[4], second[4];
      extern __shared__ int dynamic[];
      volatile int local[4];
      local[k] = 1;
      *out = first[i] + second[0] + dynamic[j] + local[*out & 3];
    })"),
                   {1, 1, 8}, Allocate(4), in_static, in_dynamic, in_local);
  };

  EXPECT_EQ(run(3, 1, 3), CUDA_SUCCESS);
  EXPECT_TRUE(Faulted(run(4, 1, 3), CUDA_ERROR_ILLEGAL_ADDRESS, {"offset 16", "first"}));
  EXPECT_TRUE(Faulted(run(3, 2, 3), CUDA_ERROR_ILLEGAL_ADDRESS, {"8-byte variable dynamic"}));
  EXPECT_TRUE(Faulted(run(3, 1, 4), CUDA_ERROR_ILLEGAL_ADDRESS, {"st", "offset 16"}));
}

TEST_F(Strictness, AHugeAllocationHoldsGarbageExceptWhereItIsWritten) {
  constexpr size_t kMebibyte = 1 << 20;
  const CUdeviceptr huge = Allocate(512 * kMebibyte + 8);
  const uint64_t written = 42;
  Ok(cuMemcpyHtoD(huge, &written, sizeof written));

  EXPECT_EQ(Download<uint64_t>(huge, 1)[0], written);
  for (const size_t at : {size_t{8}, 64 * kMebibyte, 512 * kMebibyte}) {
    EXPECT_EQ(Download<uint64_t>(huge + at, 1)[0], kGarbage) << at;
  }
}

TEST_F(Strictness, FreshMemoryAndShufflesFromAbsentLanesHoldNans) {
  const CUdeviceptr out = Upload(std::vector<float>(3));

  Ok(Execute(Kernel(R"(KERNEL(float* out, const float* fresh) {
    __shared__ volatile float shared[2];
    out[0] = *fresh;
    out[1] = shared[threadIdx.x];
    out[2] = __shfl_down_sync(1, 1.0f, 1);
  })"),
             {}, out, Allocate(4)));

  for (const float value : Download<float>(out, 3)) EXPECT_TRUE(std::isnan(value));
}

TEST_F(Strictness, KernelsThatHangOrGiveUpAreReported) {
  const auto run = [](const std::string& body) {
    Restart({{"GPUSIM_WATCHDOG", "1000"}});
    return Execute(Kernel("KERNEL(volatile int* p) { const int t = threadIdx.x;" + body + "}"),
                   {1, 32}, Allocate(4));
  };

  EXPECT_TRUE(Faulted(run("while (*p) {}"), CUDA_ERROR_LAUNCH_TIMEOUT, {"GPUSIM_WATCHDOG"}));
  EXPECT_TRUE(Faulted(run("if (t < 16) __syncwarp(); __syncthreads();"), CUDA_ERROR_LAUNCH_TIMEOUT,
                      {"deadlock", "bar.warp.sync"}));
  EXPECT_TRUE(Faulted(run("*p = __ballot_sync(1, t);"), CUDA_ERROR_ILLEGAL_INSTRUCTION,
                      {"lane 1 is not in its own mask"}));
  EXPECT_TRUE(Faulted(run("if (t) { __syncthreads(); *p = 1; } else { *p = 2; __syncthreads(); }"),
                      CUDA_ERROR_ILLEGAL_INSTRUCTION, {"divergent barrier"}));
  EXPECT_TRUE(Faulted(run("if (t == 7) __trap();"), CUDA_ERROR_LAUNCH_FAILED, {"thread (7,0,0)"}));
  EXPECT_TRUE(Faulted(run("assert(t != 3);"), CUDA_ERROR_ASSERT, {"thread (3,0,0)"}));
}

TEST_F(Strictness, HostReadOfDeviceMemoryCrashes) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto* pointer = std::bit_cast<const volatile int*>(Allocate(4));

#ifdef __SANITIZE_THREAD__
  // The sanitizer's own look-up of the address crashes first.
  EXPECT_DEATH(static_cast<void>(*pointer), "");
#else
  EXPECT_DEATH(static_cast<void>(*pointer), "the host accessed device memory");
#endif
}

TEST_F(Strictness, CallsNeedInitializationAndALiveContextOnTheirThread) {
  CUdeviceptr address = 0;
  std::thread([&] {
    EXPECT_TRUE(Faulted(cuMemAlloc(&address, 4), CUDA_ERROR_INVALID_CONTEXT, {"no current"}));
  }).join();

  Allocate(4);
  Ok(cuDevicePrimaryCtxRelease(0));
  EXPECT_EQ(Counters().live_bytes, 0);
  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_ERROR_CONTEXT_IS_DESTROYED);

  gpusimReset();
  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_ERROR_NOT_INITIALIZED);
}

TEST_F(Strictness, LaunchLimitsAreEnforcedAndNotSticky) {
  CUfunction kernel = Kernel(R"(extern "C" __global__ __launch_bounds__(128) void kernel() {})");
  const auto is_refused = [](CUresult result, const char* complaint) {
    return Faulted(result, CUDA_ERROR_INVALID_VALUE, {complaint});
  };

  EXPECT_TRUE(is_refused(Launch(kernel, {0, 1}), "gridDim.x is 0"));
  EXPECT_TRUE(is_refused(Launch(kernel, {1, 1025}), "blockDim.x is 1025"));
  EXPECT_TRUE(is_refused(Launch(kernel, {1, 129}), "limit of 128"));
  EXPECT_TRUE(is_refused(cuLaunchKernel(kernel, 1, 65536, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr),
                         "gridDim.y"));
  EXPECT_TRUE(is_refused(Launch(kernel, {1, 1, 49153}), "dynamic shared memory"));
  Ok(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 49153));
  EXPECT_EQ(Execute(kernel, {1, 128, 49153}), CUDA_SUCCESS);
}

TEST_F(Strictness, BadCopiesAndDestroyedHandlesAreRefused) {
  const CUdeviceptr block = Allocate(16);
  char host[32] = {};
  CUstream stream = NewStream();
  Ok(cuStreamDestroy(stream));

  EXPECT_TRUE(Faulted(cuMemcpyHtoD(block, host, 17), CUDA_ERROR_INVALID_VALUE, {"out of bounds"}));
  EXPECT_TRUE(Faulted(cuMemcpyDtoD(block, block + 4, 8), CUDA_ERROR_INVALID_VALUE, {"overlap"}));
  EXPECT_TRUE(Faulted(cuMemsetD32(block + 2, 0, 1), CUDA_ERROR_INVALID_VALUE, {"misaligned"}));
  EXPECT_TRUE(Faulted(cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE, {"not a live stream"}));
}

// Each planted fault has a twin that differs only by the correction.
class PlantedFault : public SimulatorTest {
 protected:
  static constexpr int kSeeds = 32;
  static constexpr char kCopy[] = "KERNEL(int* to, const int* from) { *to = *from; }";

  static int SeedsThatExpose(bool (*gives_right_answer)(bool), bool corrected) {
    int exposing = 0;
    for (int seed = 1; seed <= kSeeds; ++seed) {
      Restart({{"GPUSIM_SEED", std::to_string(seed)}});
      exposing += !gives_right_answer(corrected);
    }
    return exposing;
  }
};

TEST_F(PlantedFault, OverrunByOneElementIsExposed) {
  const auto fill = [](const std::string& comparison) {
    return Execute(Kernel("KERNEL(float* out, int n) {"
                          "  const int i = blockIdx.x * blockDim.x + threadIdx.x;"
                          "  if (i " +
                          comparison + " n) out[i] = 0; }"),
                   {2, 64}, Allocate(400), 100);
  };

  EXPECT_EQ(fill("<"), CUDA_SUCCESS);
  EXPECT_TRUE(Faulted(fill("<="), CUDA_ERROR_ILLEGAL_ADDRESS,
                      {"kernel kernel", "st.global", "block (1,0,0), thread (36,0,0)",
                       "offset 400 of the 400-byte allocation"}));
}

TEST_F(PlantedFault, MissingBarrierIsExposed) {
  const auto reverses = [](bool corrected) {
    const std::vector<int> out = Outputs(R"(KERNEL(int* out, bool corrected) {
      __shared__ int tile[64];
      tile[threadIdx.x] = threadIdx.x;
      if (corrected) __syncthreads();
      out[threadIdx.x] = tile[63 - threadIdx.x];
    })",
                                         {1, 64}, corrected);
    return out.front() == 63 && out.back() == 0;
  };

  EXPECT_EQ(SeedsThatExpose(reverses, false), kSeeds);
  EXPECT_EQ(SeedsThatExpose(reverses, true), 0);
}

TEST_F(PlantedFault, MissingCrossStreamWaitIsExposed) {
  const auto hands_over = [](bool corrected) {
    CUstream producer = NewStream();
    CUstream consumer = NewStream();
    const CUdeviceptr middle = Allocate(4);
    const CUdeviceptr out = Allocate(4);
    Ok(Launch(Kernel(kCopy), {.stream = producer}, middle, Upload<int>({42})));
    if (corrected) Ok(cuStreamWaitEvent(consumer, Record(producer), 0));
    Ok(Launch(Kernel(kCopy), {.stream = consumer}, out, middle));
    Ok(cuCtxSynchronize());
    return Download<int>(out, 1)[0] == 42;
  };

  EXPECT_GE(SeedsThatExpose(hands_over, false), kSeeds / 4);
  EXPECT_EQ(SeedsThatExpose(hands_over, true), 0);
}

TEST_F(PlantedFault, EarlyReuseOfABlockIsExposed) {
  const auto reads_before_reuse = [](bool corrected) {
    CUstream reader = NewStream();
    CUstream next_owner = NewStream();
    const CUdeviceptr block = Upload<int>({42});
    const CUdeviceptr out = Allocate(4);
    Ok(Launch(Kernel(kCopy), {.stream = reader}, out, block));
    if (corrected) Ok(cuStreamWaitEvent(next_owner, Record(reader), 0));
    Ok(cuMemsetD32Async(block, 0, 1, next_owner));
    Ok(cuCtxSynchronize());
    return Download<int>(out, 1)[0] == 42;
  };

  EXPECT_GE(SeedsThatExpose(reads_before_reuse, false), kSeeds / 4);
  EXPECT_EQ(SeedsThatExpose(reads_before_reuse, true), 0);
}

TEST_F(PlantedFault, EarlyReuseOfAPinnedBufferIsExposed) {
  const auto uploads = [](bool corrected) {
    CUstream stream = NewStream();
    const CUdeviceptr out = Allocate(4);
    void* staging = nullptr;
    Ok(cuMemAllocHost(&staging, 4));
    *static_cast<int*>(staging) = 42;
    Ok(cuMemcpyHtoDAsync(out, staging, 4, stream));
    if (corrected) Ok(cuEventSynchronize(Record(stream)));
    *static_cast<int*>(staging) = 0;
    Ok(cuCtxSynchronize());
    return Download<int>(out, 1)[0] == 42;
  };

  EXPECT_EQ(SeedsThatExpose(uploads, false), kSeeds);
  EXPECT_EQ(SeedsThatExpose(uploads, true), 0);
}

}  // namespace
}  // namespace arrayd::gpusim
