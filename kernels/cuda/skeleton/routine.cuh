#pragma once

#include "kernels/cuda/skeleton/routine_parameters.h"
#include "proto/scalar/scalar.h"

// What the kernels of routines share.
namespace arrayd::kernels::cuda {

using namespace scalar;

template <class T>
ARRAYD_HD T* At(Field address) {
  return reinterpret_cast<T*>(address);
}

// A C++ bool may only be 0 or 1, and a byte that a client supplied may be anything.
template <class T>
ARRAYD_HD T Read(const T* element) {
  if constexpr (kIsBool<T>) {
    return *reinterpret_cast<const UInt8*>(element) != 0;
  } else {
    return *element;
  }
}

ARRAYD_HD Field Least(Field a, Field b) { return a < b ? a : b; }

ARRAYD_HD Field ThreadInGrid() { return Field(blockIdx.x) * kBlockThreads + threadIdx.x; }
ARRAYD_HD Field ThreadsInGrid() { return Field(gridDim.x) * kBlockThreads; }

// Leaves the quotient in `n`.
ARRAYD_HD Field TakeRemainder(Field& n, const Divider& by) {
  const Field quotient = (__umul64hi(n, by.multiplier) + n) >> UInt32(by.shift);
  const Field remainder = n - quotient * by.divisor;
  n = quotient;
  return remainder;
}

struct Offsets {
  Field of[kWalkedOperands];  // They wrap around.
};

ARRAYD_HD Offsets Locate(const Walk& walk, Field position) {
  Offsets offsets = {};
  // Unrolled, because a parameter that is indexed at run time may be copied to the stack.
#pragma unroll
  for (int axis = 0; axis < kMaxWalkedAxes; ++axis) {
    const Field index = TakeRemainder(position, walk.axes[axis].extent);
#pragma unroll
    for (int i = 0; i < kWalkedOperands; ++i) offsets.of[i] += index * walk.axes[axis].strides[i];
    if (axis + 1 == Int32(walk.rank)) break;
  }
  return offsets;
}

}  // namespace arrayd::kernels::cuda
