#include "server/plan/iteration.h"

#include <algorithm>

namespace arrayd::plan {

Iteration ForStore(const model::Layout& target) {
  const model::Dims* strides = &target.strides;
  return {.outer_to_inner = model::MemoryOrder(target.shape, {&strides, 1})};
}

Iteration ForFold(const model::Layout& source, const model::Axes& reduced, ir::Fold fold) {
  const auto is_kept = [&](int axis) { return !std::ranges::binary_search(reduced, axis); };
  Iteration iteration = ForStore(source);
  model::Axes& axes = iteration.outer_to_inner;
  for (const int axis : axes) {
    if (source.shape[axis] > 1) iteration.fold_is_inner = !is_kept(axis);
  }
  const auto folded = std::ranges::stable_partition(axes, is_kept);
  // A position counts in row-major order, however the elements lie.
  if (fold == ir::Fold::kArgMin || fold == ir::Fold::kArgMax) std::ranges::sort(folded);
  iteration.reduced_rank = static_cast<int>(reduced.size());
  return iteration;
}

model::Dims Arrange(const Iteration& iteration, const model::Dims& dims) {
  model::Dims arranged;
  for (const int axis : iteration.outer_to_inner) arranged.push_back(dims[axis]);
  return arranged;
}

}  // namespace arrayd::plan
