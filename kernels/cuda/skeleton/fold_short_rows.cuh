#pragma once

#include "kernels/cuda/skeleton/fold.cuh"

// Folds rows too short for a warp to read one efficiently. Here the inner axes span the points of
// all results. A block evaluates many rows into shared memory as an elementwise kernel would,
// wherever rows begin and end. Then `lanes` threads fold each: position p belongs to run p % lanes,
// and the runs are combined as a tree of neighbours.
namespace arrayd::kernels::cuda {

// The gaps spread accesses a power of two apart over the banks.
constexpr ARRAYD_HD UInt32 Cell(UInt32 position) { return position + position / kWarpThreads; }

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    Kernel(const FoldWork work, const Bindings bindings) {
  __shared__ Value cells[Cell(kShortRowsBytes / (sizeof(Value) < 4 ? 4 : sizeof(Value)))];
  constexpr UInt32 kStep = kBlockThreads * kWidth;
  const UInt32 length = work.length;
  const UInt32 lanes = work.lanes;
  const UInt32 most_rows = work.split.divisor;
  const UInt32 member = threadIdx.x & (lanes - 1);
  const UInt32 team = threadIdx.x / lanes;
#pragma unroll 1
  for (Count task = blockIdx.x; task < Count(work.tasks); task += gridDim.x) {
    const Count first_row = Count(work.first_result) + task * most_rows;
    const Count rows_left = Count(work.results) - task * most_rows;
    const UInt32 rows = rows_left < most_rows ? UInt32(rows_left) : most_rows;
    const Count start = first_row * length;
    const UInt32 points = rows * length;

#pragma unroll 1
    for (UInt32 first = threadIdx.x * kWidth; first < points; first += kUnroll * kStep) {
      Inputs inputs[kUnroll] = {};
      LoadPackets(bindings, Place{}, start + first, kStep, start + points, 1, inputs);
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
#pragma unroll
        for (int lane = 0; lane < kWidth; ++lane) {
          const UInt32 at = first + u * kStep + lane;
          const Value value = Evaluate(bindings, inputs[u], lane);
          if (at < points) cells[Cell(at)] = value;
        }
      }
    }
    __syncthreads();

#pragma unroll 1
    for (UInt32 base = 0; base < rows; base += kBlockThreads / lanes) {
      const UInt32 row = base + team;
      Partial partial = {};
      if (row < rows) {
        partial = Folder::Lift(cells[Cell(row * length + member)], member);
#pragma unroll 1
        for (UInt32 at = member + lanes; at < length; at += lanes) {
          partial = Folder::Combine(partial, Folder::Lift(cells[Cell(row * length + at)], at));
        }
      }
      partial = FoldTeam<Folder>(partial, member, lanes, lanes);
      if (row < rows && member == 0) {
        StoreResult(work, bindings, LocateOuter(bindings, first_row + row), partial);
      }
    }
    __syncthreads();
  }
}

}  // namespace arrayd::kernels::cuda
