#pragma once

#include <optional>

#include "proto/ir/verifier.h"

namespace arrayd::ir {

// The same function as moves and applications alone, which assign each local once and read none
// before that: it computes both sides of a branch, and chooses with `where`. Absent if the function
// may fail, or is too long or too costly to gain from being fused.
std::optional<Function> Straighten(const Verified& verified);

}  // namespace arrayd::ir
