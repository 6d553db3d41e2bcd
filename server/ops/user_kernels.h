#pragma once

#include <memory>
#include <span>

#include "proto/ir/verifier.h"
#include "server/engine/step.h"
#include "server/plan/recipes.h"

namespace arrayd::ops {

// The results of a function from ir::Straighten, as pending values that fuse like any others.
absl::StatusOr<engine::Step::Nodes> FuseKernel(engine::Step& step, const ir::Function& straight,
                                               std::span<const plan::Source> operands);

// The results of any function, which runs at once over stored operands.
absl::StatusOr<engine::Step::Nodes> RunKernel(engine::Step& step,
                                              const std::shared_ptr<const ir::Verified>& function,
                                              std::span<const plan::Source> operands,
                                              int64_t most_steps);

}  // namespace arrayd::ops
