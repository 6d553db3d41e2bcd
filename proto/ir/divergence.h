#pragma once

#include <bitset>
#include <vector>

#include "proto/ir/verifier.h"

namespace arrayd::ir {

using VariableSet = std::bitset<kMaxVariables>;
using ParameterSet = std::bitset<kMaxParameters>;

// What happens when elements go through a function in step. Those that a branch or a kLeave takes
// elsewhere *wait* at its destination until the others come there.
struct Divergence {
  // The variables that may be read before they are assigned.
  VariableSet live_at_start;
  // Those that may differ between the elements that still need them.
  VariableSet varying;
  // For each statement. An assignment: whether waiting elements need its target's old value. A kIf
  // or a kLeave: whether it can make elements wait.
  std::vector<bool> diverges;
  // For each statement that opens a scope: whether a kLeave can make elements wait at its end.
  std::vector<bool> is_awaited;
};

// The arguments of the `uniform` parameters are the same for all elements.
Divergence FindDivergence(const Verified& verified, ParameterSet uniform);

}  // namespace arrayd::ir
