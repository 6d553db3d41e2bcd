#pragma once

#include "server/plan/node.h"

namespace arrayd::plan {

// Whether computing a pending value takes long, and far longer than copying it would.
bool IsCostly(const Node& value);

}  // namespace arrayd::plan
