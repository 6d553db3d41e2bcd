#pragma once

#include <array>
#include <cstddef>

#include "tests/gpusim/ptx/warp.h"

namespace arrayd::gpusim {

enum class Direction : uint8_t { kLoad, kStore, kBoth };

using LanePointers = std::array<std::byte*, kWarpSize>;

// Finds where each lane's `bytes` are kept, checks the access and counts its global traffic.
LanePointers Locate(Warp& warp, const Instruction& in, LaneMask lanes, uint32_t bytes,
                    Direction direction);

}  // namespace arrayd::gpusim
