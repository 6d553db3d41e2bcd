#pragma once

#include "kernels/cuda/skeleton/sort_parameters.h"

// Sums the weights of each run of equal indices in a chunk, as a tree. The chunk's last run may go
// on in the next, so it is carried to a later launch. Every other is added to its bin, which no
// other chunk does to that bin: there is no need for atomics.
namespace arrayd::kernels::cuda {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const SumBinsWork work) {
  const UInt32 lane = threadIdx.x % kWarpThreads;

#pragma unroll 1
  for (Field chunk = work.tasks.first + ThreadInGrid() / kWarpThreads; chunk < work.tasks.end;
       chunk += ThreadsInGrid() / kWarpThreads) {
    const Field at = chunk * kWarpThreads + lane;
    const Field bin = at < work.count ? At<Field>(work.indices)[at] : work.bins;
    Float64 sum = at < work.count ? At<Float64>(work.weights)[at] : 0;

    const bool is_last = lane == kWarpThreads - 1;
    const bool ends_run = __shfl_down_sync(~0U, bin, 1) != bin || is_last;
    const UInt32 earlier_ends = __ballot_sync(~0U, ends_run) & ((1U << lane) - 1);
    const UInt32 run_start = kWarpThreads - __clz(earlier_ends);
#pragma unroll
    for (int distance = 1; distance < kWarpThreads; distance *= 2) {
      const Float64 earlier = __shfl_up_sync(~0U, sum, distance);
      if (lane >= run_start + distance) sum = earlier + sum;
    }

    if (is_last && work.carried_indices != 0) {
      At<Field>(work.carried_indices)[chunk] = bin;
      At<Float64>(work.carried_weights)[chunk] = sum;
    } else if (ends_run && bin < work.bins) {
      At<Float64>(work.target)[bin] += sum;
    }
  }
}

}  // namespace arrayd::kernels::cuda
