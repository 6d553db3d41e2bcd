#pragma once

// Adds up a list whose length may be known only on the device, in the order that OrderFold gives a
// fold with one result. The generated source defines Element.
namespace arrayd::kernels::cuda {

// A pass over at most this many values is that of fold_columns.cuh, and else that of fold_rows.cuh.
inline constexpr Field kShortList = kBlockThreads * kRunLength;

ARRAYD_HD UInt32 LanesOf(Field length, bool merges) {
  const bool is_short = length <= kShortList;
  const UInt32 run_length = is_short || merges ? kGroupLength : kRunLength;
  const UInt32 most = is_short ? kBlockThreads : kMaxRowLanes;
  UInt32 lanes = 1;
#pragma unroll 1
  while (lanes < most && lanes * run_length < length) lanes *= 2;
  return lanes;
}

ARRAYD_HD Element SumOfRun(const Element* values, UInt32 first, UInt32 step, Field end) {
  Element sum = {};
#pragma unroll
  for (int group = 0; group < kRunLength; group += kGroupLength) {
    Element open = {};
#pragma unroll
    for (int i = 0; i < kGroupLength; ++i) {
      const UInt32 at = first + (group + i) * step;
      if (at < end) open = i == 0 ? values[at] : Add::Apply(open, values[at]);
    }
    if (first + group * step < end) sum = group == 0 ? open : Add::Apply(sum, open);
  }
  return sum;
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const SumListWork work) {
  constexpr Field kLongestChunk = kMaxRowLanes * kRunLength;
  __shared__ Element runs[kMaxRowLanes];
  Field length = work.length_address != 0 ? *At<Field>(work.length_address) : work.length;
#pragma unroll 1
  for (Field pass = 0; pass < work.pass; ++pass)
    length = (length + kLongestChunk - 1) / kLongestChunk;
  const UInt32 lanes = LanesOf(length, work.pass > 0);

#pragma unroll 1
  for (Field chunk = work.tasks.first + blockIdx.x;
       chunk < work.tasks.end && (chunk == 0 || chunk * kLongestChunk < length);
       chunk += gridDim.x) {
    const Field left = length - chunk * kLongestChunk;
#pragma unroll 1
    for (UInt32 lane = threadIdx.x; lane < lanes; lane += kBlockThreads) {
      runs[lane] = SumOfRun(At<Element>(work.values) + chunk * kLongestChunk, lane, lanes, left);
    }
    __syncthreads();
#pragma unroll 1
    for (UInt32 pairs = lanes / 2, apart = 1; pairs > 0; pairs /= 2, apart *= 2) {
#pragma unroll 1
      for (UInt32 pair = threadIdx.x; pair < pairs; pair += kBlockThreads) {
        const UInt32 first = length <= kShortList ? pair : 2 * pair * apart;
        const UInt32 second = first + (length <= kShortList ? pairs : apart);
        if (second < left) runs[first] = Add::Apply(runs[first], runs[second]);
      }
      __syncthreads();
    }
    if (threadIdx.x == 0) {
      At<Element>(work.sums)[chunk] = work.is_last != 0 ? Add::Apply(Element{}, runs[0]) : runs[0];
    }
    __syncthreads();
  }
}

}  // namespace arrayd::kernels::cuda
