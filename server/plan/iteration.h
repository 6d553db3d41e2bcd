#pragma once

#include "kernels/arguments.h"
#include "proto/model/layout.h"

// The order in which a kernel visits a node's axes.
namespace arrayd::plan {

struct Iteration {
  model::Axes outer_to_inner;
  int reduced_rank = 0;
  bool fold_is_inner = true;
};

// Follows the memory that is written.
Iteration ForStore(const model::Layout& target);

// Follows the layout that `source` has, or would have if stored, so that fusing its recipe into the
// fold cannot change the order of a sum.
Iteration ForFold(const model::Layout& source, const model::Axes& reduced, ir::Fold fold);

// Strides, or a shape, in the iteration's order.
model::Dims Arrange(const Iteration& iteration, const model::Dims& dims);

}  // namespace arrayd::plan
