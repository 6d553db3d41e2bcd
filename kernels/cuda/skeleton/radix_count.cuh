#pragma once

#include "kernels/cuda/skeleton/radix_pass.cuh"

// Counts how often each digit occurs in each segment.
namespace arrayd::kernels::cuda {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const RadixWork work) {
  __shared__ UInt32 counts[kDigits];

#pragma unroll 1
  for (Field task = work.tasks.first + blockIdx.x; task < work.tasks.end; task += gridDim.x) {
    const Segment segment = SegmentOf(work, task);
    counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll 1
    for (Field first = segment.start; first < segment.stop; first += kSortTile) {
      const UInt32 live = Least(segment.stop - first, kSortTile);
      const Element* source = At<Element>(work.source) + segment.row_start + first;
      Element elements[kSortedPerThread] = {};
#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) {
        const UInt32 at = threadIdx.x + i * kBlockThreads;
        if (at < live) elements[i] = Read(source + at);
      }
#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) {
        const UInt32 at = threadIdx.x + i * kBlockThreads;
        if (at < live) atomicAdd(&counts[DigitOf(work, segment, elements[i])], 1U);
      }
    }
    __syncthreads();
    segment.counts[segment.number] = counts[threadIdx.x];
  }
}

}  // namespace arrayd::kernels::cuda
