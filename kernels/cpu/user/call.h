#pragma once

#include <chrono>
#include <optional>

#include "kernels/cpu/runtime/kernel.h"
#include "kernels/cpu/user/lane_code.h"
#include "kernels/work/user_kernel.h"

namespace arrayd::kernels::cpu::user {

using Patience = std::optional<std::chrono::nanoseconds>;

// Runs a call on the crew. Returns false if that took longer than its `patience`, and then the
// whole call must be run again.
bool RunCall(const UserKernel& work, const Form& form, const Crew& crew, Patience patience = {});

}  // namespace arrayd::kernels::cpu::user
