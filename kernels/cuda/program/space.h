#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/arguments.h"
#include "kernels/cuda/program/signature.h"
#include "kernels/cuda/program/variant.h"
#include "kernels/cuda/skeleton/parameters.h"

// The host's side of skeleton/space.cuh and skeleton/access.cuh.
namespace arrayd::kernels::cuda {

struct Axis {
  int64_t extent = 1;
  absl::InlinedVector<int64_t, 8> strides;  // In bytes, one for each operand.
};

// Axes from outermost to innermost. Never empty.
using Space = absl::InlinedVector<Axis, 4>;

// The axes of `arguments` from `first` up to `end`, or one of extent 1 if there are none.
Space SpaceOf(const Arguments& arguments, int first, int end);

// Puts axes of extent 1 in front until there are at least `rank`.
void PadRank(Space& space, int rank);

int64_t PointsIn(const Space& space);

constexpr int64_t DivideRoundingUp(int64_t n, int64_t divisor) { return (n - 1) / divisor + 1; }
constexpr int64_t RoundUp(int64_t n, int64_t unit) { return DivideRoundingUp(n, unit) * unit; }

// Whether a position in either space, or an offset over both, may not fit in 31 bits.
bool NeedsWideIndex(const Signature& signature, const Space& outer, const Space& inner);

// Sets `packed`, `width` and `broadcast` if every operand can move `width` points at a time along
// the last axis of `along`. Stored operands have a say only if `stores_packets`.
void TryPacking(const Signature& signature, const Arguments& arguments, const Space& along,
                const Space& other, int width, bool stores_packets, Variant& variant);

// The most points, a power of two up to `wanted`, that a thread can have in hand without running
// out of registers or making the compiler slow.
int PointsPerThread(const Signature& signature, int wanted);

// Of one point of `arguments`, which has the operands of `signature`.
int64_t CostPerPoint(const Signature& signature, const Arguments& arguments);

Divider MakeDivider(int64_t divisor, bool wide_index);

// A kernel's Bindings parameter.
std::vector<Field> MakeBindings(const Signature& signature, const Arguments& arguments,
                                const Space& outer, const Space& inner, bool wide_index);

}  // namespace arrayd::kernels::cuda
