#pragma once

#include "kernels/cuda/skeleton/sort_key.cuh"

// What the two kernels of a radix sort's pass share. The generated source defines kPartitions.
namespace arrayd::kernels::cuda {

struct Segment {
  Field number;     // Within its row.
  Field* counts;    // Of the row's segments, for the digit that this thread keeps.
  Field row_start;  // In elements.
  Field start;      // Within its row, as is `stop`.
  Field stop;
  const Field* pivots;  // Of its row.
};

ARRAYD_HD Segment SegmentOf(const RadixWork& work, Field task) {
  Field row = task;
  const Field number = TakeRemainder(row, work.segments);
  const Field start = number * work.segment_length;
  Field* counts = At<Field>(work.counts) + (row * kDigits + threadIdx.x) * work.segments.divisor;
  return {number,
          counts,
          row * work.length,
          start,
          Least(start + work.segment_length, work.length),
          At<Field>(work.pivots) + row * work.pivot_count};
}

template <class T>
ARRAYD_HD UInt32 DigitOf(const RadixWork& work, const Segment& segment, T element) {
  const auto key = KeyOf(element, work.rule);
  if constexpr (kPartitions && !kIsComplex<T>) {
    UInt32 group = 0;
#pragma unroll 1
    for (UInt32 i = 0; i < UInt32(work.pivot_count); ++i) {
      group += (key >= segment.pivots[i]) + (key > segment.pivots[i]);
    }
    return group;
  } else {
    return DigitAt(key, UInt32(work.shift));
  }
}

}  // namespace arrayd::kernels::cuda
