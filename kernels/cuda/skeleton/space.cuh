#pragma once

// From positions in the iteration space to offsets in the operands.
//
// The generated source defines Count and Offset, the unsigned and signed index types, and the
// constants kOperands, kScalars, kOuterRank, kInnerRank, kWidth and kUnroll.
namespace arrayd::kernels::cuda {

struct Axis {
  Divider extent;
  Field strides[kOperands];  // In units of the operand's alignment.
};

struct ScalarSlot {
  Field words[2];
};

struct Bindings {
  char* data[kOperands];
  Axis axes[kOuterRank + kInnerRank];
  ScalarSlot scalars[kScalars];
};

ARRAYD_HD UInt32 HighHalf(UInt32 a, UInt32 b) { return __umulhi(a, b); }
ARRAYD_HD UInt64 HighHalf(UInt64 a, UInt64 b) { return __umul64hi(a, b); }

struct Division {
  Count quotient;
  Count remainder;
};

ARRAYD_HD Division Split(Count n, const Divider& by) {
  const Count quotient = (HighHalf(n, Count(by.multiplier)) + n) >> UInt32(by.shift);
  return {quotient, n - quotient * Count(by.divisor)};
}

// The compiler drops whatever of this a kernel does not read.
struct Place {
  Count offsets[kOperands];  // They wrap around, and are read as Offset.
  Count indices[kOuterRank + kInnerRank];
};

template <int kAxis>
ARRAYD_HD Place Along(const Bindings& bindings, Count index, Place place) {
  place.indices[kAxis] = index;
#pragma unroll
  for (int operand = 0; operand < kOperands; ++operand) {
    place.offsets[operand] += index * Count(bindings.axes[kAxis].strides[operand]);
  }
  return place;
}

// Moves `place` to a row-major position among the axes from kFirst to kLast.
template <int kFirst, int kLast>
ARRAYD_HD Place Locate(const Bindings& bindings, Count position, Place place) {
  if constexpr (kFirst == kLast) {
    return Along<kLast>(bindings, position, place);
  } else {
    const Division split = Split(position, bindings.axes[kLast].extent);
    return Locate<kFirst, kLast - 1>(bindings, split.quotient,
                                     Along<kLast>(bindings, split.remainder, place));
  }
}

ARRAYD_HD Place LocateOuter(const Bindings& bindings, Count position) {
  return Locate<0, kOuterRank - 1>(bindings, position, Place{});
}

}  // namespace arrayd::kernels::cuda
