#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "proto/ir/function.h"
#include "tests/reference/array.h"

// A user's kernel for one element, by the reference's arithmetic and by kernel.proto's words alone.
namespace arrayd::reference {

struct ElementRun {
  // Those that depend on an inexact value accept anything.
  std::vector<Value> results;
  uint64_t fault = 0;  // An ir::FaultWord.
  int64_t steps = 0;
  // False if a branch or an index depended on an inexact value, so that the rest means nothing.
  bool is_certain = true;
};

// The function has passed the verifier. Each of `arguments` is whole, or has the call's shape.
ElementRun RunElement(const ir::Function& function, std::span<const Array> arguments,
                      int64_t element, int64_t most_steps);

}  // namespace arrayd::reference
