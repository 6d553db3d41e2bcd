#pragma once

#include "kernels/cuda/skeleton/fold.cuh"

// Folds long rows, a block to each chunk. Position p of a chunk belongs to run p % lanes, and the
// runs are combined as a tree of neighbours: within a packet, then a warp, then the block.
namespace arrayd::kernels::cuda {

constexpr UInt32 kWarpLanes = kWarpThreads * kWidth;

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    Kernel(const FoldWork work, const Bindings bindings) {
  __shared__ Partial of_warps[kMaxRowLanes / kWarpLanes];
  const UInt32 lanes = work.lanes;
  const UInt32 member = threadIdx.x % kWarpThreads;
  const Count length = work.length;
#pragma unroll 1
  for (Count task = blockIdx.x; task < Count(work.tasks); task += gridDim.x) {
    const Division split = Split(task, work.split);
    const Place result = LocateOuter(bindings, Count(work.first_result) + split.quotient);
    const Count start = (Count(work.first_chunk) + split.remainder) * (lanes * kRunLength);
    const UInt32 live = length - start < lanes ? UInt32(length - start) : lanes;

#pragma unroll 1
    for (UInt32 base = (threadIdx.x - member) * kWidth; base < live; base += blockDim.x * kWidth) {
      const UInt32 lane = base + member * kWidth;
      const Packet<Partial> runs = FoldRuns(bindings, result, start + lane, lanes, length, 1);
      const UInt32 members = min((live - base + kWidth - 1) / kWidth, UInt32(kWarpThreads));
      const Partial partial = FoldTeam<Folder>(FoldPacket<Folder>(runs, Int32(live - lane)), member,
                                               kWarpThreads, members);
      if (member == 0) of_warps[base / kWarpLanes] = partial;
    }
    __syncthreads();

    if (threadIdx.x < kWarpThreads) {
      const UInt32 warps = (live + kWarpLanes - 1) / kWarpLanes;
      const Partial partial = FoldTeam<Folder>(of_warps[member < warps ? member : 0], member,
                                               lanes / kWarpLanes, warps);
      if (member == 0 && work.partials != 0) {
        reinterpret_cast<Partial*>(
            work.partials)[split.quotient * Count(work.pitch) + split.remainder] = partial;
      } else if (member == 0) {
        StoreResult(work, bindings, result, partial);
      }
    }
    __syncthreads();
  }
}

}  // namespace arrayd::kernels::cuda
