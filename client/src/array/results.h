#pragma once

#include <span>

#include "client/src/array/access.h"

namespace arrayd::client {

// As MakeArray, for an operation with a result for each of `layouts`, which are moved from.
void MakeArrays(const Placement& placement, model::Operation& operation,
                std::span<model::Layout> layouts, std::span<Array> results);

}  // namespace arrayd::client
