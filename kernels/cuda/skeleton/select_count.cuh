#pragma once

#include "kernels/cuda/skeleton/sort_key.cuh"

// For each rank, counts the next digits of the keys that begin as its own does.
namespace arrayd::kernels::cuda {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const SelectWork work) {
  __shared__ UInt32 counts[kMaxSelectedRanks][kDigits];
  __shared__ Key sought[kMaxSelectedRanks];
  const UInt32 ranks = work.ranks_per_row.divisor;
  const UInt32 shift = work.shift;

#pragma unroll 1
  for (Field task = work.tasks.first + blockIdx.x; task < work.tasks.end; task += gridDim.x) {
    Field row = task;
    const Field start = TakeRemainder(row, work.segments) * work.segment_length;
    const Field stop = Least(start + work.segment_length, work.length);
#pragma unroll 1
    for (UInt32 r = 0; r < ranks; ++r) counts[r][threadIdx.x] = 0;
    if (threadIdx.x < ranks) sought[threadIdx.x] = At<Field>(work.keys)[row * ranks + threadIdx.x];
    __syncthreads();

#pragma unroll 1
    for (Field first = start; first < stop; first += kSortTile) {
      const UInt32 live = Least(stop - first, kSortTile);
      const Element* source = At<Element>(work.source) + row * work.length + first;
      Key keys[kSortedPerThread] = {};
#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) {
        const UInt32 at = threadIdx.x + i * kBlockThreads;
        if (at < live) keys[i] = KeyOf(source[at], work.rule);
      }
#pragma unroll 1
      for (UInt32 r = 0; r < ranks; ++r) {
#pragma unroll
        for (int i = 0; i < kSortedPerThread; ++i) {
          const Key digit = (keys[i] ^ sought[r]) >> shift;
          if (threadIdx.x + i * kBlockThreads < live && digit < kDigits)
            atomicAdd(&counts[r][digit], 1U);
        }
      }
    }
    __syncthreads();

#pragma unroll 1
    for (UInt32 r = 0; r < ranks; ++r) {
      const Field count = counts[r][threadIdx.x];
      if (count != 0)
        atomicAdd(At<Field>(work.counts) + (row * ranks + r) * kDigits + threadIdx.x, count);
    }
    __syncthreads();
  }
}

}  // namespace arrayd::kernels::cuda
