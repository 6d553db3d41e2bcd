#pragma once

#include "kernels/cuda/skeleton/sort_key.cuh"

// Sorts rows that fit in a tile, as many at a time as fit. Sorted runs merge in pairs, in which
// each key finds its new slot by a binary search of the other run. So no row is padded, and the
// work for a key depends on the row's length and not on the key's width.
namespace arrayd::kernels::cuda {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const ShortSortWork work) {
  __shared__ Key keys[kSortTile];
  __shared__ UInt16 origins[kSortTile];  // The position in its row that each key came from.

  const UInt32 length = work.length;
  const auto slot = [](int i) { return threadIdx.x + i * kBlockThreads; };
  UInt32 column[kSortedPerThread];
#pragma unroll
  for (int i = 0; i < kSortedPerThread; ++i) column[i] = slot(i) % length;

#pragma unroll 1
  for (Field task = work.tasks.first + blockIdx.x; task < work.tasks.end; task += gridDim.x) {
    const Field first = task * work.tile_points;
    const UInt32 live = Least(work.points - first, work.tile_points);
    const Element* source = At<Element>(work.source) + first;

    Key key[kSortedPerThread] = {};
    UInt32 origin[kSortedPerThread];
#pragma unroll
    for (int i = 0; i < kSortedPerThread; ++i) {
      if (slot(i) < live) key[i] = KeyOf(Read(source + slot(i)), work.rule);
      origin[i] = column[i];
    }
#pragma unroll
    for (int i = 0; i < kSortedPerThread; ++i) keys[slot(i)] = key[i];
    __syncthreads();

#pragma unroll 1
    for (UInt32 run = 1; run < length; run *= 2) {
      // How many keys of the other run go first. Of equal keys, those of the earlier run do.
      UInt32 passed[kSortedPerThread] = {};
#pragma unroll 1
      for (UInt32 step = run; step > 0; step /= 2) {
#pragma unroll
        for (int i = 0; i < kSortedPerThread; ++i) {
          const UInt32 within = passed[i] + step - 1;
          const UInt32 probed = ((column[i] & ~(run - 1)) ^ run) + within;
          if (slot(i) < live && within < run && probed < length) {
            const Key other = keys[slot(i) - column[i] + probed];
            if (probed < column[i] ? !(key[i] < other) : other < key[i]) passed[i] += step;
          }
        }
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) {
        if (slot(i) >= live) continue;
        const UInt32 merged = slot(i) - (column[i] & run) + passed[i];
        keys[merged] = key[i];
        origins[merged] = origin[i];
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) {
        if (slot(i) >= live) continue;
        key[i] = keys[slot(i)];
        origin[i] = origins[slot(i)];
      }
    }

#pragma unroll
    for (int i = 0; i < kSortedPerThread; ++i) {
      if (slot(i) >= live) continue;
      if (work.positions != 0) {
        At<Field>(work.target)[first + slot(i)] = origin[i];
      } else {
        At<Element>(work.target)[first + slot(i)] = Read(source + slot(i) - column[i] + origin[i]);
      }
    }
  }
}

}  // namespace arrayd::kernels::cuda
