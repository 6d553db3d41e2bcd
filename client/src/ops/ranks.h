#pragma once

#include <cstdint>
#include <string_view>

#include "arrayd/array.h"
#include "proto/model/operation.h"

// Finding the elements of given ranks along the last axis, without sorting.
namespace arrayd::client {

// Whether that is possible for so many ranks in each line, and quicker than a sort.
bool IsWorthSelecting(const Array& lines, int64_t ranks);

Array Selected(std::string_view caller, const Array& lines, const Array& ranks,
               const model::action::Select& action = {});

}  // namespace arrayd::client
