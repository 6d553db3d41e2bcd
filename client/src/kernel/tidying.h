#pragma once

#include <span>
#include <vector>

#include "client/src/kernel/code.h"

namespace arrayd::client::kernel {

// `function` with `steps` for its statements, less all that is needless.
ir::Function Tidied(ir::Function function, std::vector<Step> steps, std::span<const int> counters);

}  // namespace arrayd::client::kernel
