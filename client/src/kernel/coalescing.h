#pragma once

#include <span>
#include <vector>

#include "client/src/kernel/code.h"

namespace arrayd::client::kernel {

// Drops each move whose two locals are never needed with different values, by making them one.
// `counters` join only each other: a back end gains from one that all elements have in common.
void Coalesce(ir::Function& function, std::vector<Step>& steps, std::span<const int> counters);

}  // namespace arrayd::client::kernel
