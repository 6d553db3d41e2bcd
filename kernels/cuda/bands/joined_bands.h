#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/bands.h"
#include "kernels/cuda/program/signature.h"

namespace arrayd::kernels::cuda {

// The stages of some bands as one kernel over one space, whose reduced axes are those of a row.
// What several stages load is one operand, and what passes between them is none.
struct JoinedBands {
  enum class Varies : uint8_t { kByRowOnly, kAlongRowOnly, kEverywhere };

  struct Memory {
    model::DType dtype;
    Varies varies;
  };

  // What stands for an operand of a stage. Either number may be -1, for none.
  struct Link {
    int operand = -1;
    int stage = -1;  // The one that stores it.
  };

  struct Stage {
    const Program* program;
    bool covers_row;  // If not, it has one point in a row.
    int first_scalar;
    absl::InlinedVector<Link, 8> links;

    bool yields_row() const { return covers_row && !program->fold; }
    // Of what it stores first, which is what later stages may load.
    model::DType dtype() const;
  };

  Arguments arguments;
  // Its cost is of the stages that cover a row, and its input bytes are all that a point holds.
  Signature signature;
  std::vector<Memory> operands;
  std::vector<Stage> stages;
};

// The bands keep to RegisterLimits, and outlive the result.
JoinedBands Join(const Bands& bands);

}  // namespace arrayd::kernels::cuda
