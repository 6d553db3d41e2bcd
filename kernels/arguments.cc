#include "kernels/arguments.h"

#include <algorithm>

namespace arrayd::kernels {
namespace {

bool StepsEvenly(const Arguments& arguments, int outer, int inner) {
  return std::ranges::all_of(arguments.operands, [&](const Operand& operand) {
    return operand.strides[outer] == operand.strides[inner] * arguments.shape[inner];
  });
}

}  // namespace

void CollapseAxes(Arguments& arguments) {
  model::Dims& shape = arguments.shape;
  const int rank = static_cast<int>(shape.size());
  const int first_reduced = rank - arguments.reduced_rank;
  int kept = 0;
  int reduced = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 1) continue;
    int& group = axis < first_reduced ? kept : reduced;
    if (group > 0 && StepsEvenly(arguments, kept + reduced - 1, axis)) {
      shape[kept + reduced - 1] *= shape[axis];
    } else {
      ++group;
      shape[kept + reduced - 1] = shape[axis];
    }
    for (Operand& operand : arguments.operands) {
      operand.strides[kept + reduced - 1] = operand.strides[axis];
    }
  }
  shape.resize(kept + reduced);
  for (Operand& operand : arguments.operands) operand.strides.resize(kept + reduced);
  arguments.reduced_rank = reduced;
}

}  // namespace arrayd::kernels
