#pragma once

#include "kernels/cuda/skeleton/combining.cuh"

// What the kernel of some bands is made of. A team of threads takes a row through every stage. Each
// thread holds kUnroll packets of it, whose lanes are the runs that it would have in the fold of
// long or short rows, so folding needs only the tree. The generated source defines kGroup, the
// length of a group in those runs.
namespace arrayd::kernels::cuda {

// One thread's view of its row. A team that lies beyond the last row has no packets, but takes part
// in the trees.
struct Row {
  ARRAYD_HD Row(const BandWork& work, const Bindings& bindings)
      : lanes(work.lanes), team(lanes / kWidth), member(threadIdx.x & (team - 1)) {
    const Count row = Count(work.first_row) + blockIdx.x * (blockDim.x / team) + threadIdx.x / team;
    const bool exists = row < Count(work.end_row);
    length = exists ? work.length : 0;
    start = LocateOuter(bindings, exists ? row : Count(work.first_row));
  }

  ARRAYD_HD UInt32 PositionOf(int packet) const { return packet * lanes + member * kWidth; }
  ARRAYD_HD bool Has(int packet) const { return PositionOf(packet) < length; }

  ARRAYD_HD Place PlaceOf(const Bindings& bindings, int packet) const {
    return Locate<kOuterRank, kPacketAxis>(bindings, PositionOf(packet), start);
  }

  UInt32 lanes;
  UInt32 team;
  UInt32 member;
  UInt32 length;
  Place start;
};

template <int kOperand, Access kAccess, class T>
ARRAYD_HD void LoadRow(const Bindings& bindings, const Row& row, Packet<T> (&packets)[kUnroll]) {
#pragma unroll
  for (int u = 0; u < kUnroll; ++u) {
    if (row.Has(u)) {
      LoadPacket<kOperand, kAccess, true>(bindings, row.PlaceOf(bindings, u), kWidth, packets[u]);
    }
  }
}

template <int kOperand, class T>
ARRAYD_HD void StoreForRow(const Bindings& bindings, const Row& row, T value) {
  if (row.member == 0 && row.Has(0)) *AddressOf<kOperand, T>(bindings, row.start) = value;
}

template <class Folder, class Value>
ARRAYD_HD void AddToRun(Run<Folder>& run, int packet, Value value, Count position) {
  if (packet % kGroup == 0) {
    run.StartGroup(Folder::Lift(value, position), packet > kGroup);
  } else {
    run.Append(Folder::Lift(value, position));
  }
}

// The value that the first of every `team` threads holds. The whole warp calls this.
template <class T>
ARRAYD_HD T FromFirstThread(T value, UInt32 team) {
  const UInt32 first = threadIdx.x % kWarpThreads & ~(team - 1);
  if constexpr (kIsComplex<T>) {
    return {FromFirstThread(value.re, team), FromFirstThread(value.im, team)};
  } else if constexpr (sizeof(T) < 4) {
    return T(__shfl_sync(~0U, Int32(value), first));
  } else {
    return __shfl_sync(~0U, value, first);
  }
}

// Gives every thread of a team the result for its row. The whole block calls this, once a stage.
template <int kStage, class Folder>
ARRAYD_HD auto FoldRow(const Row& row, const Run<Folder> (&runs)[kWidth]) {
  using Partial = typename Folder::Partial;
  __shared__ Partial of_warps[kMaxRowLanes / kWarpThreads];
  Packet<Partial> totals;
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) {
    totals.lanes[lane] = runs[lane].Total(kUnroll > kGroup && row.Has(kGroup));
  }
  const UInt32 in_warp = min(row.team, UInt32(kWarpThreads));
  Partial partial = FoldTeam<Folder>(FoldPacket<Folder>(totals, kWidth), row.member % kWarpThreads,
                                     in_warp, in_warp);
  if (row.team > kWarpThreads) {
    if (threadIdx.x % kWarpThreads == 0) of_warps[threadIdx.x / kWarpThreads] = partial;
    __syncthreads();
    const UInt32 warps = row.team / kWarpThreads;
    const UInt32 warp = threadIdx.x & (warps - 1);
    partial = FoldTeam<Folder>(of_warps[(threadIdx.x - row.member) / kWarpThreads + warp], warp,
                               warps, warps);
  }
  return FromFirstThread(Folder::Finish(partial), in_warp);
}

}  // namespace arrayd::kernels::cuda
