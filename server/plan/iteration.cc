#include "server/plan/iteration.h"

#include <algorithm>

namespace arrayd::plan {

Iteration ForStore(const model::Layout& target) {
  if (std::ranges::is_sorted(target.strides, std::ranges::greater(), model::Magnitude)) {
    Iteration as_given;
    for (int axis = 0; axis < target.rank(); ++axis) as_given.outer_to_inner.push_back(axis);
    return as_given;
  }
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
  // Stable, and unlike std::stable_partition it needs no memory.
  auto* folded = axes.begin();
  for (auto* axis = axes.begin(); axis != axes.end(); ++axis) {
    if (is_kept(*axis)) std::rotate(folded++, axis, axis + 1);
  }
  // A position counts in row-major order, however the elements lie.
  if (fold == ir::Fold::kArgMin || fold == ir::Fold::kArgMax) std::sort(folded, axes.end());
  iteration.reduced_rank = static_cast<int>(reduced.size());
  return iteration;
}

model::Dims Arrange(const Iteration& iteration, const model::Dims& dims) {
  model::Dims arranged;
  for (const int axis : iteration.outer_to_inner) arranged.push_back(dims[axis]);
  return arranged;
}

}  // namespace arrayd::plan
