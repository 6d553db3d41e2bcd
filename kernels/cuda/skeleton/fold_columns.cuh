#pragma once

#include "kernels/cuda/skeleton/fold.cuh"

// Folds columns, a block to each chunk of a band of neighbouring results. Threads lie along the
// results in x, so that a warp reads neighbours, and along the `lanes` runs in y. Position p of a
// chunk belongs to run p % lanes, and the upper half of the runs is folded onto the lower half
// until one is left.
namespace arrayd::kernels::cuda {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    Kernel(const FoldWork work, const Bindings bindings) {
  __shared__ Partial handed[kWidth][kBlockThreads];
  const UInt32 lanes = work.lanes;
  const UInt32 run = threadIdx.y;
  const UInt32 thread = run * blockDim.x + threadIdx.x;
  const Count length = work.length;
#pragma unroll 1
  for (Count task = blockIdx.x; task < Count(work.tasks); task += gridDim.x) {
    const Division split = Split(task, work.split);
    const Count column = (split.remainder * blockDim.x + threadIdx.x) * kWidth;
    const bool has_column = column < Count(work.results);
    const Count results = Count(work.results) - column;
    const Place result = LocateOuter(bindings, Count(work.first_result) + column);
    const Count start = (Count(work.first_chunk) + split.quotient) * (lanes * kRunLength);

    Packet<Partial> runs =
        FoldRuns(bindings, result, start + run, lanes, has_column ? length : 0, results);

#pragma unroll 1
    for (UInt32 half = lanes / 2; half > 0; half /= 2) {
      if (run >= half && run < 2 * half) {
#pragma unroll
        for (int lane = 0; lane < kWidth; ++lane) handed[lane][thread] = runs.lanes[lane];
      }
      __syncthreads();
      if (run < half && start + run + half < length) {
#pragma unroll
        for (int lane = 0; lane < kWidth; ++lane) {
          runs.lanes[lane] =
              Folder::Combine(runs.lanes[lane], handed[lane][thread + half * blockDim.x]);
        }
      }
    }

    if (run == 0 && has_column && work.partials != 0) {
      // The pitch leaves room for a whole last packet.
      Partial* target =
          reinterpret_cast<Partial*>(work.partials) + split.quotient * Count(work.pitch) + column;
      if constexpr (kWidth == 1) {
        *target = runs.lanes[0];
      } else {
        StorePacked(target, runs);
      }
    } else if (run == 0 && has_column) {
      MirrorResult(work, runs.lanes[0]);
      Outputs outputs;
#define ARRAYD_FINISH(number, Type, access) \
  outputs.operand##number.lanes[lane] = Folder::Finish(runs.lanes[lane]);
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) ARRAYD_OUTPUTS(ARRAYD_FINISH)
      Store(bindings, result, results, outputs);
    }
    __syncthreads();
  }
}

}  // namespace arrayd::kernels::cuda
