#pragma once

#include "kernels/cuda/skeleton/sort_key.cuh"

// What the two kernels of a radix sort's pass share.
namespace arrayd::kernels::cuda {

struct Segment {
  Field number;     // Within its row.
  Field row_start;  // In elements.
  Field start;      // Within its row, as is `stop`.
  Field stop;
};

ARRAYD_HD Segment SegmentOf(const RadixWork& work, Field task) {
  Field row = task;
  const Field number = TakeRemainder(row, work.segments);
  const Field start = number * work.segment_length;
  return {number, row * work.length, start, Least(start + work.segment_length, work.length)};
}

ARRAYD_HD UInt32 DigitOf(const RadixWork& work, Element element) {
  return DigitAt(KeyOf(element, work.rule), UInt32(work.shift));
}

// The entry for the digit that this thread keeps.
ARRAYD_HD Field& CountOf(const RadixWork& work, Field task) {
  return At<Field>(work.counts)[task * kDigits + threadIdx.x];
}

}  // namespace arrayd::kernels::cuda
