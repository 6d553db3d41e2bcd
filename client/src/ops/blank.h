#pragma once

#include <span>

#include "arrayd/array.h"
#include "proto/model/layout.h"

namespace arrayd::client {

// A new array with the dense `layout`, which the caller overwrites with all of `pieces` through a
// Draft. It gets the device, the pool and the errors that a result of those operands would.
Array Blank(std::span<const Array> pieces, model::Layout layout);

}  // namespace arrayd::client
