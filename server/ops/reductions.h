#pragma once

#include "server/engine/step.h"

namespace arrayd::ops {

// Queues the folds that `reduce` needs. What follows them, such as a mean's division, is left
// pending so that it fuses with its consumer.
absl::StatusOr<plan::NodePtr> Reduce(engine::Step& step, plan::Origin origin,
                                     const plan::View& source, const model::action::Reduce& reduce);

// Has the step fail unless each of the integers, plus `shift` and taken as a uint64, is below
// `limit`. `describe` is given the worst of them.
absl::Status CheckEach(engine::Step& step, const plan::View& integers, int64_t shift,
                       uint64_t limit, std::function<absl::Status(int64_t)> describe);

}  // namespace arrayd::ops
