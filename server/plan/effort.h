#pragma once

#include "server/plan/node.h"

namespace arrayd::plan {

// Whether it is a fill or a range, which a client thinks of as data that it gave, and not as work.
bool IsGiven(const Node& node);

// Whether computing a pending value takes long, and far longer than copying it would.
bool IsCostly(const Node& value);

}  // namespace arrayd::plan
