#pragma once

// Running folds. The generated source defines Element and Functor. As in partial.cuh, nothing is
// combined with an identity.
//
// A team takes its segment a step at a time. The step goes through shared memory, so that
// neighbouring threads move neighbouring elements and yet each folds a run of its own.
namespace arrayd::kernels::cuda {

// The fold of all that came before, if anything did.
struct Carry {
  ARRAYD_HD void Append(Element next) {
    value = exists ? Functor::Apply(value, next) : next;
    exists = true;
  }

  Element value = {};
  bool exists = false;
};

// Without the second bound, ptxas spills registers to fit more blocks on a multiprocessor.
extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const ScanWork work) {
  __shared__ Element steps[kBlockThreads * kScanRunLength];
  __shared__ Element run_totals[kBlockThreads];

  const UInt32 width = work.width;
  const UInt32 team = work.team;
  const UInt32 lane = threadIdx.x % width;
  const UInt32 member = threadIdx.x / width % team;
  const UInt32 group = threadIdx.x / width / team;
  const UInt32 step_length = team * kScanRunLength;
  const UInt32 step_at = group * step_length * width + lane;
  const UInt32 run_start = member * kScanRunLength;
  const Field inner = work.inner.divisor;

#pragma unroll 1
  for (Field task = work.tasks.first + blockIdx.x; task < work.tasks.end; task += gridDim.x) {
    Field band = task;
    const Field segment = TakeRemainder(band, work.segments);
    Field outer = (band * work.groups + group) * width + lane;
    const bool has_column = group < work.groups && outer < work.columns;
    const Field within = TakeRemainder(outer, work.inner);
    const Element* source = At<Element>(work.source) + outer * work.length * inner + within;
    Element* target = At<Element>(work.target) + outer * work.length * inner + within;
    Element* total =
        At<Element>(work.totals) + (outer * work.segments.divisor + segment) * inner + within;
    const Field start = work.start + segment * work.segment_length;
    const Field stop = Least(start + work.segment_length, work.stop);

    Carry carry;
    if (has_column && segment == 0 && start > 0) carry.Append(target[(start - 1) * inner]);
    if (has_column && segment > 0 && work.stores_totals == 0) carry.Append(*(total - inner));

#pragma unroll 1
    for (Field first = start; first < stop; first += step_length) {
      const UInt32 live = has_column ? Least(stop - first, step_length) : 0;
      const UInt32 runs = (live + kScanRunLength - 1) / kScanRunLength;
      Element run[kScanRunLength] = {};
#pragma unroll
      for (int i = 0; i < kScanRunLength; ++i) {
        const UInt32 at = member + i * team;
        if (at < live) run[i] = Read(source + (first + at) * inner);
      }
#pragma unroll
      for (int i = 0; i < kScanRunLength; ++i) {
        const UInt32 at = member + i * team;
        if (at < live) steps[step_at + at * width] = run[i];
      }
      __syncthreads();

      Carry folded;
#pragma unroll
      for (int i = 0; i < kScanRunLength; ++i) {
        if (run_start + i < live) folded.Append(steps[step_at + (run_start + i) * width]);
        run[i] = folded.value;
      }
      run_totals[threadIdx.x] = folded.value;
      __syncthreads();
#pragma unroll 1
      for (UInt32 distance = 1; distance < team; distance *= 2) {
        if (member >= distance && member < runs) {
          folded.value = Functor::Apply(run_totals[threadIdx.x - distance * width], folded.value);
        }
        __syncthreads();
        run_totals[threadIdx.x] = folded.value;
        __syncthreads();
      }

      Carry before = carry;
      if (member > 0) before.Append(run_totals[threadIdx.x - width]);
      if (runs > 0) carry.Append(run_totals[threadIdx.x + (runs - 1 - member) * width]);
      if (work.stores_totals != 0) continue;

#pragma unroll
      for (int i = 0; i < kScanRunLength; ++i) {
        Carry result = before;
        result.Append(run[i]);
        if (run_start + i < live) steps[step_at + (run_start + i) * width] = result.value;
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kScanRunLength; ++i) {
        const UInt32 at = member + i * team;
        if (at < live) target[(first + at) * inner] = steps[step_at + at * width];
      }
    }
    if (work.stores_totals != 0 && has_column && member == 0) *total = carry.value;
  }
}

}  // namespace arrayd::kernels::cuda
