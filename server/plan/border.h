#pragma once

#include <optional>
#include <vector>

#include "proto/model/layout.h"

namespace arrayd::plan {

// A few layouts that together hold just the bytes of a buffer that `inner` leaves out. Nothing if
// its axes interleave. `inner` is checked, and not empty.
std::optional<std::vector<model::Layout>> Border(const model::Layout& inner, int64_t buffer_bytes);

}  // namespace arrayd::plan
