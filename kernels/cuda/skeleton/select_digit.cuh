#pragma once

#include "kernels/cuda/skeleton/sort_key.cuh"

// Gives each rank's key the digit under which the rank falls, and clears the counts. A warp takes a
// rank.
namespace arrayd::kernels::cuda {

template <class T>
ARRAYD_HD T ElementWith(Key key, const KeyRule& rule) {
  constexpr Key kSign = Key(1) << (kBitsOf<Key> - 1);
  if constexpr (kIsFloat<T>) {
    return BitCast<T>(Key(key >= kSign ? key - kSign : kSign | (kSign - key)));
  } else {
    return key ^ Key(rule.flip);
  }
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const SelectWork work) {
  constexpr int kEach = kDigits / kWarpThreads;
  const UInt32 lane = threadIdx.x % kWarpThreads;

#pragma unroll 1
  for (Field task = work.tasks.first + ThreadInGrid() / kWarpThreads; task < work.tasks.end;
       task += ThreadsInGrid() / kWarpThreads) {
    Field place = At<Field>(work.places)[task];
    if (work.ranks != 0) {
      Field row = task;
      const Field which = TakeRemainder(row, work.ranks_per_row);
      const Int64 rank = At<Int64>(work.ranks)[work.ranks_for_each_row != 0 ? task : which];
      place = rank < 0 ? 0 : Least(rank, work.length - 1);
    }
    Field* own = At<Field>(work.counts) + task * kDigits + lane * kEach;
    Field counts[kEach];
    Field total = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      counts[i] = own[i];
      own[i] = 0;
      total += counts[i];
    }
    Field so_far = total;
#pragma unroll
    for (int distance = 1; distance < kWarpThreads; distance *= 2) {
      const Field earlier = __shfl_up_sync(~0U, so_far, distance);
      if (lane >= distance) so_far += earlier;
    }
    __syncwarp();

    // It wraps around in the lanes beyond the rank.
    place -= so_far - total;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      if (place < counts[i]) {
        const Field key = At<Field>(work.keys)[task] | Field(lane * kEach + i)
                                                           << UInt32(work.shift);
        At<Field>(work.keys)[task] = key;
        At<Field>(work.places)[task] = place;
        if (work.target != 0) At<Element>(work.target)[task] = ElementWith<Element>(key, work.rule);
      }
      place -= counts[i];
    }
  }
}

}  // namespace arrayd::kernels::cuda
