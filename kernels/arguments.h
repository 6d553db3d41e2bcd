#pragma once

#include <cstddef>
#include <vector>

#include "proto/ir/program.h"
#include "proto/model/layout.h"
#include "proto/model/scalar.h"

namespace arrayd::kernels {

using ir::Fold;
using ir::Program;
using ir::Step;

// Device memory seen through the iteration space. Each operand serves one step or one store.
struct Operand {
  std::byte* data = nullptr;  // The element at index 0, aligned to model::AlignmentOf.
  model::Dims strides;        // In bytes, one for each axis; may be zero or negative.
};

// One run of a program.
//
// A stored operand overlaps no other, except that a loaded one may have the same data, strides and
// element size, so a point's loads must come before its stores.
struct Arguments {
  // Outermost axis first. Never empty of points, though its rank may be 0.
  model::Dims shape;
  std::vector<Operand> operands;
  std::vector<model::Element> scalars;

  // For a fold: the last `reduced_rank` axes (perhaps none) are folded, and the stored operand has
  // stride 0 on them.
  int reduced_rank = 0;
  // For a fold: whether neighbours in memory are likely to be folded together, as in the row sums
  // of a row-major matrix, and not kept apart, as in its column sums.
  //
  // The order in which a back end combines elements may depend on this, the dtype, the number of
  // results, the number folded into each and their row-major positions. It may not depend on the
  // steps, the strides or how axes divide those numbers, since fusion changes all of them.
  bool fold_is_inner = true;
};

// Drops axes of length 1 and merges neighbours that every operand steps through evenly, never
// across the start of the reduced axes. Row-major positions do not change.
void CollapseAxes(Arguments& arguments);

}  // namespace arrayd::kernels
