#pragma once

#include <optional>
#include <vector>

#include "proto/model/op_table.h"
#include "tests/reference/array.h"

namespace arrayd::reference {

using model::ReduceOp;

struct Reduction {
  ReduceOp op = ReduceOp::kSum;
  std::vector<int> axes;  // Ascending.
  bool keepdims = false;
  std::optional<DType> dtype;  // For var and std, only a float dtype for real input.
  double ddof = 0;
};

// NumPy's reduction, or nothing where it raises ValueError for want of elements. The tolerances
// assume that no partial result overflows or underflows.
std::optional<Array> Reduce(const Array& array, const Reduction& reduction);

}  // namespace arrayd::reference
