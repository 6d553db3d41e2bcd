#pragma once

#include "kernels/cuda/skeleton/sort_parameters.h"

// Adds to each bin the number of indices that name it. A launch is too short to overflow 32 bits.
namespace arrayd::kernels::cuda {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const CountBinsWork work) {
  constexpr int kUnroll = 4;
  __shared__ UInt32 counts[kSharedBins];
  const UInt32 shared_bins = work.bins <= kSharedBins ? work.bins : 0;
  Field* target = At<Field>(work.target);

#pragma unroll 1
  for (UInt32 bin = threadIdx.x; bin < shared_bins; bin += kBlockThreads) counts[bin] = 0;
  __syncthreads();

#pragma unroll 1
  for (Field first = work.tasks.first + ThreadInGrid(); first < work.tasks.end;
       first += kUnroll * ThreadsInGrid()) {
    Field bins[kUnroll];  // A negative index is beyond them all.
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const Field at = first + u * ThreadsInGrid();
      bins[u] = at < work.tasks.end ? At<Field>(work.indices)[at] : work.bins;
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (bins[u] < shared_bins) {
        atomicAdd(&counts[bins[u]], 1U);
      } else if (bins[u] < work.bins) {
        atomicAdd(target + bins[u], Field(1));
      }
    }
  }
  __syncthreads();

#pragma unroll 1
  for (UInt32 bin = threadIdx.x; bin < shared_bins; bin += kBlockThreads) {
    if (counts[bin] != 0) atomicAdd(target + bin, Field(counts[bin]));
  }
}

}  // namespace arrayd::kernels::cuda
