#pragma once

#include "server/plan/node.h"

namespace arrayd::plan {

// If the view only reorders the axes of a short expression that nothing else can need, the same
// expression over operands with their axes so ordered, which fuses. Otherwise null.
NodePtr TransposedRecipe(const View& view);

}  // namespace arrayd::plan
