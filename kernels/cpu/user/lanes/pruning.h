#pragma once

#include "kernels/cpu/user/lanes/lane_code.h"

namespace arrayd::kernels::cpu::user {

// Drops what nothing needs, and computes straight into a variable what would only be moved there.
void Prune(LaneCode& code);

}  // namespace arrayd::kernels::cpu::user
