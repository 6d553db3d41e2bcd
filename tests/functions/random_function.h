#pragma once

#include <cstdint>
#include <vector>

#include "proto/ir/function.h"

namespace arrayd::ir {

struct FunctionStyle {
  int statements = 40;  // About so many.
  // Beside bool and int64. If there are none, the seed picks two of all.
  std::vector<model::DType> dtypes;
  bool loops_and_gathers = true;
  // Ops that round as each back end likes. The reference can say little of what depends on them.
  bool inexact_ops = false;
  bool faults = false;  // Unchecked indices, loops that may not end, and kFail.
};

// One that passes the verifier. A seed gives the same on every machine.
Function RandomFunction(uint64_t seed, const FunctionStyle& style = {});

// Changes a field, or adds, drops or moves a part. Its enums stay in range, and nothing else need.
void Mutate(Function& function, uint64_t seed);

}  // namespace arrayd::ir
