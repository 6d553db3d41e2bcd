#pragma once

#include "proto/model/operation.h"
#include "server/session/evaluator.h"

namespace arrayd::session {

// The fold behind a reduction that is nothing but one: not mean, var or std.
ir::Fold FoldOf(model::ReduceOp op);

// Queues the folds that `reduce` needs. What follows them, such as a mean's division, is left
// pending so that it fuses with its consumer.
absl::StatusOr<plan::NodePtr> Reduce(Evaluator& evaluator, plan::Origin origin,
                                     const plan::View& source, const model::action::Reduce& reduce);

}  // namespace arrayd::session
