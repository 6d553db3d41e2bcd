#pragma once

#include "kernels/cuda/skeleton/combining.cuh"

// What the fold kernels share. The outer axes count results and the inner axes what is folded into
// each. The generated source defines Folder (see partial.cuh), Value, and an Evaluate that returns
// one. The order of combining never depends on kWidth or kUnroll.
namespace arrayd::kernels::cuda {

using Partial = Folder::Partial;

constexpr int kLastAxis = kOuterRank + kInnerRank - 1;
// Whether a packet's lanes belong to one result, and not to kWidth neighbouring ones.
constexpr bool kPacketsAlongFold = kPacketAxis == kLastAxis;

ARRAYD_HD Place LocateInner(const Bindings& bindings, Count position, const Place& result) {
  return Locate<kOuterRank, kLastAxis>(bindings, position, result);
}

// Loads those of the packets at first, first + step and so on that start before `end`. Each has
// `results` lanes, if its lanes are results.
ARRAYD_HD void LoadPackets(const Bindings& bindings, const Place& result, Count first, Count step,
                           Count end, Count results, Inputs (&inputs)[kUnroll]) {
  if constexpr (kWidth > 1) {
    const Count last = first + (kUnroll - 1) * step;
    if (kPacketsAlongFold ? last + kWidth <= end : last < end && results >= kWidth) {
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        LoadAll<true>(bindings, LocateInner(bindings, first + u * step, result), kWidth, inputs[u]);
      }
      return;
    }
  }
#pragma unroll
  for (int u = 0; u < kUnroll; ++u) {
    const Count at = first + u * step;
    const Count live = kPacketsAlongFold ? end - at : results;
    if (at < end) Load(bindings, LocateInner(bindings, at, result), live, inputs[u]);
  }
}

// Folds one run for each lane: the packets at first, first + step and so on, before `end`. A lane
// that has no element yields nonsense.
ARRAYD_HD Packet<Partial> FoldRuns(const Bindings& bindings, const Place& result, Count first,
                                   Count step, Count end, Count results) {
  Run<Folder> runs[kWidth];
#pragma unroll 1
  for (int taken = 0; taken < kRunLength && first + taken * step < end; taken += kUnroll) {
    Inputs inputs[kUnroll] = {};
    LoadPackets(bindings, result, first + taken * step, step, end, results, inputs);
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const bool starts_group = u == 0 && (kUnroll == kGroupLength || taken % kGroupLength == 0);
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) {
        const Count at = first + (taken + u) * step + (kPacketsAlongFold ? lane : 0);
        const Partial next = Folder::Lift(Evaluate(bindings, inputs[u], lane), at);
        if (at >= end) continue;
        if (starts_group) {
          runs[lane].StartGroup(next, taken > kGroupLength);
        } else {
          runs[lane].Append(next);
        }
      }
    }
  }
  Packet<Partial> totals;
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) {
    totals.lanes[lane] =
        runs[lane].Total(first + kGroupLength * step + (kPacketsAlongFold ? lane : 0) < end);
  }
  return totals;
}

// The stored operand is the only output.
#define ARRAYD_RESULT(number, Type, access) \
  constexpr int kResultOperand = number;    \
  using Result = Type;
ARRAYD_OUTPUTS(ARRAYD_RESULT)

ARRAYD_HD void MirrorResult(const FoldWork& work, Partial partial) {
  if (work.mirror != 0) *reinterpret_cast<Result*>(work.mirror) = Folder::Finish(partial);
}

ARRAYD_HD void StoreResult(const FoldWork& work, const Bindings& bindings, const Place& result,
                           Partial partial) {
  MirrorResult(work, partial);
  *AddressOf<kResultOperand, Result>(bindings, result) = Folder::Finish(partial);
}

}  // namespace arrayd::kernels::cuda
