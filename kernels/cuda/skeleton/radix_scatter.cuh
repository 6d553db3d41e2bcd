#pragma once

#include "kernels/cuda/skeleton/radix_pass.cuh"

// Moves each element to its place in the order of one digit, keeping the order of equal digits. A
// tile is put in that order in shared memory first, so that neighbouring threads store neighbouring
// elements.
namespace arrayd::kernels::cuda {

inline constexpr int kWarps = kBlockThreads / kWarpThreads;

// The sum of the values of the block's earlier threads. A barrier must come between two calls.
template <class T>
ARRAYD_HD T SumOfEarlierThreads(T value) {
  __shared__ T warp_sums[kWarps];
  const UInt32 lane = threadIdx.x % kWarpThreads;
  const UInt32 warp = threadIdx.x / kWarpThreads;
  T sum = value;
#pragma unroll
  for (int distance = 1; distance < kWarpThreads; distance *= 2) {
    const T earlier = __shfl_up_sync(~0U, sum, distance);
    if (lane >= distance) sum += earlier;
  }
  if (lane == kWarpThreads - 1) warp_sums[warp] = sum;
  __syncthreads();
#pragma unroll
  for (int w = 0; w < kWarps - 1; ++w) sum += w < warp ? warp_sums[w] : 0;
  return sum - value;
}

// How often the warp has met `digit`, in earlier calls and in this call's earlier lanes.
ARRAYD_HD UInt32 RankInWarp(UInt32 digit, UInt32* counts) {
  // A vote for each bit, since a match instruction takes longer the more the values differ.
  UInt32 peers = ~0U;
#pragma unroll
  for (int bit = 0; bit < kDigitBits; ++bit) {
    const bool is_set = (digit >> bit & 1) != 0;
    const UInt32 votes = __ballot_sync(~0U, is_set);
    peers &= is_set ? votes : ~votes;
  }
  const UInt32 earlier_peers = __popc(peers & ((1U << threadIdx.x % kWarpThreads) - 1));
  const UInt32 met = counts[digit];
  __syncwarp();
  if (earlier_peers == 0) counts[digit] = met + __popc(peers);
  __syncwarp();
  return met + earlier_peers;
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const RadixWork work) {
  __shared__ union {
    Element elements[kSortTile];
    Field cargo[kSortTile];
  } staged;
  // How often each warp met each digit, and then the first slot that those elements take.
  __shared__ UInt32 tallies[kWarps][kDigits];
  __shared__ Field slot_to_place[kDigits];  // What to add to a slot that holds the digit.

  const UInt32 lane = threadIdx.x % kWarpThreads;
  const UInt32 warp = threadIdx.x / kWarpThreads;
  // Each warp reads a stretch of its own, so that it ranks elements in their order.
  const auto read_at = [&](int i) { return (warp * kSortedPerThread + i) * kWarpThreads + lane; };
  const auto written_slot = [](int i) { return threadIdx.x + i * kBlockThreads; };

#pragma unroll 1
  for (Field task = work.tasks.first + blockIdx.x; task < work.tasks.end; task += gridDim.x) {
    const Segment segment = SegmentOf(work, task);
    const Field in_row = segment.counts[work.segments.divisor - 1];
    // Of the next element with the digit that this thread keeps.
    Field next_place = segment.row_start + SumOfEarlierThreads(in_row) +
                       (segment.number > 0 ? segment.counts[segment.number - 1] : 0);

#pragma unroll 1
    for (Field first = segment.start; first < segment.stop; first += kSortTile) {
      const UInt32 live = Least(segment.stop - first, kSortTile);
      const Element* source = At<Element>(work.source) + segment.row_start + first;
      Element elements[kSortedPerThread] = {};
#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) {
        if (read_at(i) < live) elements[i] = Read(source + read_at(i));
      }
#pragma unroll
      for (int i = 0; i < kDigits; i += kWarpThreads) tallies[warp][i + lane] = 0;
      __syncwarp();

      UInt32 digits[kSortedPerThread];
      UInt32 slots[kSortedPerThread];
#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) {
        // What lies beyond the row takes the last slots, which are not stored.
        digits[i] = read_at(i) < live ? DigitOf(work, segment, elements[i]) : kDigits - 1;
        slots[i] = RankInWarp(digits[i], tallies[warp]);
      }
      __syncthreads();

      UInt32 in_earlier_warps[kWarps];
      UInt32 in_tile = 0;
#pragma unroll
      for (int w = 0; w < kWarps; ++w) {
        in_earlier_warps[w] = in_tile;
        in_tile += tallies[w][threadIdx.x];
      }
      const UInt32 first_slot = SumOfEarlierThreads(in_tile);
#pragma unroll
      for (int w = 0; w < kWarps; ++w) tallies[w][threadIdx.x] = first_slot + in_earlier_warps[w];
      slot_to_place[threadIdx.x] = next_place - first_slot;
      next_place += in_tile;
      __syncthreads();

#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) {
        slots[i] += tallies[warp][digits[i]];
        staged.elements[slots[i]] = elements[i];
      }
      __syncthreads();

      Field places[kSortedPerThread];
#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) {
        const Element element = staged.elements[written_slot(i)];
        places[i] = slot_to_place[DigitOf(work, segment, element)] + written_slot(i);
        if (work.target != 0 && written_slot(i) < live) {
          At<Element>(work.target)[places[i]] = element;
        }
      }
      if (work.cargo_target == 0) continue;

      Field cargo[kSortedPerThread];
#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) {
        cargo[i] = first + read_at(i);
        if (work.cargo_source != 0 && read_at(i) < live) {
          cargo[i] = At<Field>(work.cargo_source)[segment.row_start + first + read_at(i)];
        }
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) staged.cargo[slots[i]] = cargo[i];
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kSortedPerThread; ++i) {
        if (written_slot(i) < live) {
          At<Field>(work.cargo_target)[places[i]] = staged.cargo[written_slot(i)];
        }
      }
    }
  }
}

}  // namespace arrayd::kernels::cuda
