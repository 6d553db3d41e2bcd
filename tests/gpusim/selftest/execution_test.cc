#include <algorithm>
#include <functional>
#include <numeric>

#include "tests/gpusim/random.h"
#include "tests/gpusim/selftest/simulator_fixture.h"

namespace arrayd::gpusim {
namespace {

using Execution = SimulatorTest;

std::vector<int> Tabulate(int count, const std::function<int(int)>& value_at) {
  std::vector<int> values(count);
  for (int i = 0; i < count; ++i) values[i] = value_at(i);
  return values;
}

TEST_F(Execution, EveryThreadOfAThreeDimensionalGridRunsOnce) {
  constexpr int kThreads = 2 * 3 * 4 * 5 * 3 * 3;
  CUdeviceptr out = Upload(std::vector<int>(kThreads));
  void* parameters[] = {&out};

  Ok(cuLaunchKernel(Kernel(R"(KERNEL(int* out) {
    const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    ++out[((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x];
  })"),
                    2, 3, 4, 5, 3, 3, 0, nullptr, parameters, nullptr));

  EXPECT_EQ(Download<int>(out, kThreads), std::vector<int>(kThreads, 1));
}

TEST_F(Execution, ShufflesStayWithinTheirSegments) {
  const std::vector<int> out = Outputs(R"(KERNEL(int* out) {
    const int t = threadIdx.x;
    out[t] = __shfl_up_sync(~0u, t, 3, 8) | __shfl_down_sync(~0u, t, 3, 16) << 8 |
             __shfl_xor_sync(~0u, t, 5) << 16 | __shfl_sync(~0u, t, 6, 4) << 24;
  })",
                                       {1, 64});

  EXPECT_EQ(out, Tabulate(64, [](int t) {
              return (t % 8 < 3 ? t : t - 3) | (t % 16 > 12 ? t : t + 3) << 8 | (t ^ 5) << 16 |
                     (t / 4 * 4 + 2) << 24;
            }));
}

TEST_F(Execution, VotesAndMatchesCountOnlyLanesThatExist) {
  const std::vector<int> out = Outputs(R"(KERNEL(int* out) {
    const int t = threadIdx.x;
    int same;
    __match_all_sync(0xFF, t / 8, &same);
    out[t] = __ballot_sync(~0u, t % 2) | __match_any_sync(0xFF, (long long)(t / 4) << 40) << 8 |
             __all_sync(~0u, t < 8) << 16 | __any_sync(~0u, t > 7) << 17 | same << 18;
  })",
                                       {1, 8});

  EXPECT_EQ(out, Tabulate(8, [](int t) { return t < 4 ? 0x50FAA : 0x5F0AA; }));
}

TEST_F(Execution, LanesMeetAtShufflesInDifferentBranches) {
  const std::vector<int> out = Outputs(R"(KERNEL(int* out) {
    const int t = threadIdx.x;
    if (t % 2) {
      asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // odd" : "=r"(out[t]) : "r"(t));
    } else {
      asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // even" : "=r"(out[t]) : "r"(-t));
    }
  })",
                                       {1, 32});

  EXPECT_EQ(out, Tabulate(32, [](int t) { return t % 2 ? 1 - t : t + 1; }));
}

TEST_F(Execution, LanesReconvergeAfterLoopsCallsAndSlowPaths) {
  const std::vector<int> out = Outputs(R"(
    __device__ __noinline__ int Steps(int n) {
      int steps = 0;
      for (; n != 1; ++steps) {
        if (n % 2 == 0) { n /= 2; continue; }
        if (steps > 50) return -1;
        n = 3 * n + 1;
      }
      return steps;
    }
    KERNEL(int* out) {
      const int t = threadIdx.x;
      if (t >= 30) return;
      const int steps = t % 3 ? Steps(t) : sin(t * 1e30) > 2;
      out[t] = __activemask() == 0x3FFFFFFF ? steps : -2;
    })",
                                       {1, 32});

  EXPECT_EQ(out, (std::vector{0, 0,  1, 0,  2, 5, 0,  16, 3, 0,  6,  14, 0,  9,  17, 0,
                              4, 12, 0, 20, 7, 0, 15, 15, 0, 23, 10, 0,  18, 18, 0,  0}));
}

TEST_F(Execution, BarriersCountVotesAndIgnoreExitedThreads) {
  const std::vector<int> out = Outputs(R"(KERNEL(int* out) {
    const int t = threadIdx.x;
    if (t >= 70) return;
    out[t] = __syncthreads_count(t % 2) + 100 * __syncthreads_or(t == 69) +
             1000 * __syncthreads_and(t > 0);
  })",
                                       {1, 128});

  EXPECT_EQ(out, Tabulate(128, [](int t) { return t < 70 ? 135 : 0; }));
}

TEST_F(Execution, ScanInDynamicSharedMemoryWorksThroughACall) {
  const std::vector<int> out = Outputs(R"(
    __device__ __noinline__ int Scan(int* shared, int value) {
      const int t = threadIdx.x;
      for (int distance = 1; distance < blockDim.x; distance *= 2) {
        shared[t] = value;
        __syncthreads();
        if (t >= distance) value += shared[t - distance];
        __syncthreads();
      }
      return value;
    }
    KERNEL(int* out) {
      extern __shared__ int shared[];
      out[blockIdx.x * blockDim.x + threadIdx.x] = Scan(shared, Scan(shared, 1));
    })",
                                       {3, 200, 800});

  EXPECT_EQ(out, Tabulate(600, [](int i) { return (i % 200 + 1) * (i % 200 + 2) / 2; }));
}

TEST_F(Execution, LargeStructParameterLocalArrayAndModuleVariablesAreIndexed) {
  struct {
    int8_t bytes[3] = {-1, -2, -3};
    int64_t words[500];
  } parameter;
  std::iota(std::begin(parameter.words), std::end(parameter.words), 0);

  const std::vector<int> out = Outputs(R"(
    struct Big { signed char bytes[3]; long long words[500]; };
    __constant__ int scale[2] = {1, 1000};
    __device__ int offsets[2] = {0, 7};
    __device__ int* offset = &offsets[1];
    __device__ __noinline__ int Word(const Big& big, const int* index) { return big.words[*index]; }
    KERNEL(int* out, const __grid_constant__ Big big) {
      const int t = threadIdx.x;
      int local[8];
      for (int i = 0; i < 8; ++i) local[i] = t + i;
      out[t] = Word(big, &local[t % 8]) * scale[t % 2] + big.bytes[t % 3] + *offset;
    })",
                                       {1, 64}, parameter);

  EXPECT_EQ(out, Tabulate(64, [](int t) { return (t + t % 8) * (t % 2 ? 1000 : 1) - t % 3 + 6; }));
}

TEST_F(Execution, AtomicsFromEveryBlockAllTakeEffect) {
  const std::vector<int> out = Outputs(R"(KERNEL(int* out) {
    __shared__ int count;
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    atomicAdd(&count, 1);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&out[0], count);
    atomicMin(&out[1], -i);
    atomicMax((unsigned long long*)&out[2], (unsigned long long)i << 32);
    atomicOr(&out[4], 1 << i % 20);
    atomicInc((unsigned*)&out[5], 6);
    atomicAdd((float*)&out[6], 0.5f);
    for (int seen = 0, old; (old = atomicCAS(&out[7], seen, seen + 2)) != seen;) seen = old;
  })",
                                       {8, 128});

  EXPECT_EQ(std::vector(out.begin(), out.begin() + 8),
            (std::vector{1024, -1023, 0, 1023, 0xFFFFF, 1024 % 7, 0x44000000, 2048}));
}

TEST_F(Execution, LanesOfOneWarpCanContendForALock) {
  const std::vector<int> out = Outputs(R"(KERNEL(int* out) {
    while (atomicCAS(&out[0], 0, 1) != 0) {}
    ++*(volatile int*)&out[1];
    __threadfence();
    atomicExch(&out[0], 0);
  })",
                                       {2, 64});

  EXPECT_EQ(out[1], 128);
}

TEST_F(Execution, ResidentBlocksCanWaitForEachOther) {
  const std::vector<int> out = Outputs(R"(KERNEL(volatile int* out) {
    int before = 0;
    while (blockIdx.x > 0 && (before = out[blockIdx.x - 1]) == 0) {}
    out[blockIdx.x] = before + 1;
  })",
                                       {16, 1});

  EXPECT_EQ(out, Tabulate(16, [](int block) { return block + 1; }));
}

TEST_F(Execution, RadixSortByBallotsSorts) {
  Random random(1);
  std::vector<int> keys = Tabulate(256, [&](int) { return random.Below(1 << 12); });

  const std::vector<int> out = Outputs(R"(KERNEL(int* out, const int* keys) {
    __shared__ int sorted[256], zeros[8];
    const int t = threadIdx.x;
    int key = keys[t];
    for (int bit = 0; bit < 12; ++bit) {
      const unsigned ballot = __ballot_sync(~0u, !(key >> bit & 1));
      if (t % 32 == 0) zeros[t / 32] = __popc(ballot);
      __syncthreads();
      int before = __popc(ballot & ((1u << t % 32) - 1)), total = 0;
      for (int warp = 0; warp < 8; ++warp) {
        total += zeros[warp];
        if (warp < t / 32) before += zeros[warp];
      }
      sorted[key >> bit & 1 ? total + t - before : before] = key;
      __syncthreads();
      key = sorted[t];
    }
    out[t] = key;
  })",
                                       {1, 256}, Upload(keys));

  std::sort(keys.begin(), keys.end());
  EXPECT_EQ(out, keys);
}

TEST_F(Execution, TiledMatrixProductWithVectorLoadsIsExact) {
  constexpr int kSize = 32;
  std::vector<float> matrix(kSize * kSize);
  for (size_t i = 0; i < matrix.size(); ++i) matrix[i] = i % 13;

  const std::vector<int> out = Outputs(R"(KERNEL(int* out, const float4* __restrict__ matrix) {
    __shared__ float4 tile[32][8];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x / 8][threadIdx.x % 8] = matrix[threadIdx.x];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 32; ++k) sum = fmaf(((float*)tile[i / 32])[k], ((float*)tile[k])[i % 32], sum);
    out[i] = sum;
  })",
                                       {4, 256}, Upload(matrix));

  EXPECT_EQ(out, Tabulate(kSize * kSize, [](int i) {
              int sum = 0;
              for (int k = 0; k < kSize; ++k) {
                sum += (i / kSize * kSize + k) % 13 * ((k * kSize + i % kSize) % 13);
              }
              return sum;
            }));
}

TEST_F(Execution, OrderOfBlocksAndWarpsDependsOnTheSeedAlone) {
  const auto arrival_order = [](const char* seed) {
    Restart({{"GPUSIM_SEED", seed}});
    return Outputs(R"(__device__ int next;
      KERNEL(int* out) { out[blockIdx.x * blockDim.x + threadIdx.x] = atomicAdd(&next, 1); })",
                   {8, 128});
  };

  EXPECT_EQ(arrival_order("1"), arrival_order("1"));
  EXPECT_NE(arrival_order("1"), arrival_order("2"));
}

TEST_F(Execution, SectorsAreCountedForEachRequestOfAWarp) {
  CUfunction gather = Kernel(R"(KERNEL(float4* out, const float* in, int first, int stride) {
    out[threadIdx.x] = make_float4(in[first + (int)threadIdx.x * stride], 0, 0, 0);
  })");
  const CUdeviceptr in = Allocate(4096);
  const CUdeviceptr out = Allocate(1024);
  const auto sectors_loaded = [&](int first, int stride) {
    const uint64_t before = Counters().sectors_loaded;
    Ok(Execute(gather, {1, 64}, out, in, first, stride));
    return Counters().sectors_loaded - before;
  };

  EXPECT_EQ(sectors_loaded(0, 1), 8);
  EXPECT_EQ(sectors_loaded(1, 1), 10);
  EXPECT_EQ(sectors_loaded(63, -1), 8);
  EXPECT_EQ(sectors_loaded(0, 8), 64);
  EXPECT_EQ(sectors_loaded(0, 0), 2);
  EXPECT_EQ(Counters().launches, 5);
  EXPECT_EQ(Counters().bytes_loaded, 5 * 256);
  EXPECT_EQ(Counters().bytes_stored, 5 * 1024);
  EXPECT_EQ(Counters().sectors_stored, 5 * 32);
}

}  // namespace
}  // namespace arrayd::gpusim
