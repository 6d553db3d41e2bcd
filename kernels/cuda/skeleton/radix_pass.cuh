#pragma once

#include "kernels/cuda/skeleton/sort_key.cuh"

// What the two kernels of a radix sort's pass share.
namespace arrayd::kernels::cuda {

struct Segment {
  Field number;     // Within its row.
  Field* counts;    // Of the row's segments, for the digit that this thread keeps.
  Field row_start;  // In elements.
  Field start;      // Within its row, as is `stop`.
  Field stop;
};

ARRAYD_HD Segment SegmentOf(const RadixWork& work, Field task) {
  Field row = task;
  const Field number = TakeRemainder(row, work.segments);
  const Field start = number * work.segment_length;
  Field* counts = At<Field>(work.counts) + (row * kDigits + threadIdx.x) * work.segments.divisor;
  return {number, counts, row * work.length, start,
          Least(start + work.segment_length, work.length)};
}

ARRAYD_HD UInt32 DigitOf(const RadixWork& work, Element element) {
  return DigitAt(KeyOf(element, work.rule), UInt32(work.shift));
}

}  // namespace arrayd::kernels::cuda
