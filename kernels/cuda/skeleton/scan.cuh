#pragma once

#include "kernels/cuda/skeleton/partial.cuh"

// Running folds. The generated source defines Element, Count and ARRAYD_FOLDER (see partial.cuh).
//
// A team takes its segment a step at a time. The step goes through shared memory, so that
// neighbouring threads move neighbouring elements and yet each folds a run of its own.
//
// Runs make up squads, squads a step, steps a segment, and segments the whole. At each of these
// levels the totals are folded strictly from first to last, and an element takes in what came
// before it one level at a time, from the inside out. So the last result of any part is, to the
// bit, what the next part starts from. As in a plain loop, a running sum then never moves against
// the sign of an element or at a zero, and a running product does not move at a one.
namespace arrayd::kernels::cuda {

using Folder = ARRAYD_FOLDER;
using Partial = Folder::Partial;

constexpr UInt32 kSquadRuns = 16;

// The fold of all that came before, if anything did.
struct Carry {
  ARRAYD_HD Partial Before(Partial next) const {
    return exists ? Folder::Combine(value, next) : next;
  }

  ARRAYD_HD void Append(Partial next) {
    value = Before(next);
    exists = true;
  }

  // Those of the cells, `stride` apart, from `begin` up to `end`.
  ARRAYD_HD void Append(const Partial* cells, UInt32 stride, UInt32 begin, UInt32 end) {
#pragma unroll 2
    for (UInt32 i = begin; i < end; ++i) Append(cells[i * stride]);
  }

  Partial value = {};
  bool exists = false;
};

__shared__ Element steps[kBlockThreads * kScanRunLength];
__shared__ Partial run_totals[kBlockThreads];
__shared__ Partial squad_totals[kBlockThreads];  // Each is in the cell of its squad's first run.

// Turns the segments' totals into running ones. A team brings them in, and its first member folds.
ARRAYD_HD void ChainTotals(const ScanWork& work, Field band) {
  const UInt32 width = work.width;
  const UInt32 member = threadIdx.x / width;
  const Field segments = work.segments.divisor;
  Field outer = band * width + threadIdx.x % width;
  const bool has_column = member < work.team && outer < work.columns;
  const Field within = TakeRemainder(outer, work.inner);
  Partial* totals = At<Partial>(work.totals) + outer * segments * work.inner.divisor + within;

  Carry carry;
#pragma unroll 1
  for (Field first = 0; first < segments; first += work.team) {
    const UInt32 live = has_column ? Least(segments - first, work.team) : 0;
    Partial* own = totals + (first + member) * work.inner.divisor;
    if (member < live) run_totals[threadIdx.x] = *own;
    __syncthreads();
#pragma unroll 4
    for (UInt32 i = 0; i < (member == 0 ? live : 0); ++i) {
      carry.Append(run_totals[threadIdx.x + i * width]);
      squad_totals[threadIdx.x + i * width] = carry.value;
    }
    __syncthreads();
    if (member < live) *own = squad_totals[threadIdx.x];
  }
}

ARRAYD_HD void ScanSegment(const ScanWork& work, Field task) {
  const UInt32 width = work.width;
  const UInt32 team = work.team;
  const UInt32 lane = threadIdx.x % width;
  const UInt32 member = threadIdx.x / width % team;
  const UInt32 group = threadIdx.x / width / team;
  const UInt32 squad = member / kSquadRuns;
  const UInt32 step_length = team * kScanRunLength;
  const UInt32 step_at = group * step_length * width + lane;
  const UInt32 team_at = threadIdx.x - member * width;
  const UInt32 run_start = member * kScanRunLength;
  const Field inner = work.inner.divisor;

  Field band = task;
  const Field segment = TakeRemainder(band, work.segments);
  Field outer = (band * work.groups + group) * width + lane;
  const bool has_column = group < work.groups && outer < work.columns;
  const Field within = TakeRemainder(outer, work.inner);
  const Element* source = At<Element>(work.source) + outer * work.length * inner + within;
  Element* target = At<Element>(work.target) + outer * work.length * inner + within;
  Partial* total =
      At<Partial>(work.totals) + (outer * work.segments.divisor + segment) * inner + within;
  const Field start = work.start + segment * work.segment_length;
  const Field stop = Least(start + work.segment_length, work.stop);

  Carry of_segments;
  if (has_column && segment == 0 && start > 0) {
    of_segments.Append(Folder::Lift(target[(start - 1) * inner], 0));
  }
  if (has_column && segment > 0 && work.stores_totals == 0) of_segments.Append(*(total - inner));

  Carry of_steps;
#pragma unroll 1
  for (Field first = start; first < stop; first += step_length) {
    const UInt32 live = has_column ? Least(stop - first, step_length) : 0;
    const UInt32 runs = (live + kScanRunLength - 1) / kScanRunLength;
    const UInt32 squads = (runs + kSquadRuns - 1) / kSquadRuns;
    Element loaded[kScanRunLength] = {};
#pragma unroll
    for (int i = 0; i < kScanRunLength; ++i) {
      const UInt32 at = member + i * team;
      if (at < live) loaded[i] = Read(source + (first + at) * inner);
    }
#pragma unroll
    for (int i = 0; i < kScanRunLength; ++i) {
      const UInt32 at = member + i * team;
      if (at < live) steps[step_at + at * width] = loaded[i];
    }
    __syncthreads();

    Carry own;
    Partial run[kScanRunLength];
#pragma unroll
    for (int i = 0; i < kScanRunLength; ++i) {
      if (run_start + i < live)
        own.Append(Folder::Lift(steps[step_at + (run_start + i) * width], 0));
      run[i] = own.value;
    }
    run_totals[threadIdx.x] = own.value;
    __syncthreads();

    Carry of_runs;
    of_runs.Append(run_totals + team_at, width, squad * kSquadRuns, min(member, runs));
    if (member + 1 == min((squad + 1) * kSquadRuns, runs)) {
      squad_totals[team_at + squad * kSquadRuns * width] = of_runs.Before(own.value);
    }
    __syncthreads();

    Carry of_squads;
    of_squads.Append(squad_totals + team_at, kSquadRuns * width, 0, min(squad, squads));
    if (work.stores_totals == 0) {
#pragma unroll
      for (int i = 0; i < kScanRunLength; ++i) {
        if (run_start + i >= live) continue;
        steps[step_at + (run_start + i) * width] = Folder::Finish(
            of_segments.Before(of_steps.Before(of_squads.Before(of_runs.Before(run[i])))));
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kScanRunLength; ++i) {
        const UInt32 at = member + i * team;
        if (at < live) target[(first + at) * inner] = steps[step_at + at * width];
      }
    }
    of_squads.Append(squad_totals + team_at, kSquadRuns * width, squad, squads);
    of_steps.Append(of_squads.value);
  }
  if (work.stores_totals != 0 && has_column && member == 0) {
    *total = of_segments.Before(of_steps.value);
  }
}

// Without the second bound, ptxas spills registers to fit more blocks on a multiprocessor.
extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const ScanWork work) {
#pragma unroll 1
  for (Field task = work.tasks.first + blockIdx.x; task < work.tasks.end; task += gridDim.x) {
    if (work.chains_totals != 0) {
      ChainTotals(work, task);
    } else {
      ScanSegment(work, task);
    }
  }
}

}  // namespace arrayd::kernels::cuda
