#pragma once

#include "server/engine/step.h"

namespace arrayd::ops {

// numpy.matmul. An error returned is one that shapes and dtypes decide.
absl::StatusOr<plan::NodePtr> Matmul(engine::Step& step, const plan::View& a, const plan::View& b);

}  // namespace arrayd::ops
