#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/arguments.h"
#include "proto/ir/cost.h"

namespace arrayd::kernels::cuda {

enum class Role : uint8_t { kUnused, kLoaded, kPosition, kStored };

struct OperandUse {
  Role role = Role::kUnused;
  int size = 0;       // Of an element in memory; 0 without memory.
  int alignment = 1;  // Kernels count offsets in this unit, so 32 bits reach further.
};

// What choosing and launching a kernel needs to know of its program.
struct Signature {
  absl::InlinedVector<OperandUse, 8> operands;
  int scalars = 0;  // At least 1, because C++ has no empty arrays.
  ir::Cost cost;
  // The registers that hold one point's inputs, in bytes.
  int input_bytes = 0;
  // For a fold, the sizes of what is folded and of a partial result.
  int value_size = 0;
  int partial_size = 0;
};

Signature SignatureOf(const Program& program);

// That of the kernels that merge the partial results of the program's fold.
Signature MergeSignatureOf(const Program& program);

// Of a partial result of a fold in `dtype`, as skeleton/partial.cuh lays it out.
int PartialSize(Fold fold, model::DType dtype);

// The dtype in which the program's fold combines or compares.
model::DType FoldedType(const Program& program);

// The dtype that the program's fold stores.
model::DType ResultType(const Program& program);

constexpr bool FindsPosition(Fold fold) { return fold == Fold::kArgMin || fold == Fold::kArgMax; }

}  // namespace arrayd::kernels::cuda
