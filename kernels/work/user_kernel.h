#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/arguments.h"

namespace arrayd::ir {
class Verified;
}  // namespace arrayd::ir

namespace arrayd::kernels {

// A user's function for each point of `shape`. What it reads may change while it runs.
//
// Every element of every result is written. Once an element has failed, the others may be given up,
// and their results are then zeros or their own.
struct UserKernel {
  struct Argument {
    // If it broadcasts, with a stride for each axis of `shape`. If it is whole, with one for each
    // of its `extents`. The data is null for a scalar, and for a whole array without elements.
    Operand array;
    model::Dims extents;
    model::Element scalar;
  };

  int64_t points() const {
    int64_t count = 1;
    for (const int64_t extent : shape) count *= extent;
    return count;
  }

  std::shared_ptr<const ir::Verified> function;
  // Outermost axis first, and with as few axes as the strides allow, but at least one. Not empty.
  model::Dims shape;
  std::vector<Argument> arguments;  // One for each parameter.
  std::vector<std::byte*> results;  // Dense and row-major.
  // If the function may fail, a uint64 that gets the ir::FaultWord of one element, or else zero.
  std::byte* status = nullptr;
  int64_t most_steps = 0;  // For each element; at most 2^62.
};

}  // namespace arrayd::kernels
