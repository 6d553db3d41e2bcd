#pragma once

#include "server/plan/node.h"

namespace arrayd::plan {

// Where the kernel of a large pending `root` reads slices of pending values, has it compute each
// slice from the same slices of their operands, if that repeats little work. The values themselves
// stay pending, and count as computed once. Returns whether it changed anything.
bool FuseSlices(Node& root);

}  // namespace arrayd::plan
