#pragma once

#include <span>

#include "server/engine/step.h"
#include "server/plan/recipes.h"

namespace arrayd::ops {

// As plan::Elementwise, with the check that an integer's exponents need.
absl::StatusOr<plan::NodePtr> Elementwise(engine::Step& step, model::Op op,
                                          std::span<plan::Source> operands,
                                          const model::Layout* out);

}  // namespace arrayd::ops
