#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "kernels/cpu/runtime/kernel.h"
#include "kernels/cpu/user/prepared.h"
#include "kernels/work/user_kernel.h"

namespace arrayd::kernels::cpu::user {

using Patience = std::optional<std::chrono::nanoseconds>;

// Runs a call on the crew, and returns its time summed over the threads. Returns nothing if it took
// longer than its `patience`, and then the whole call must be run again.
std::optional<std::chrono::nanoseconds> RunCall(const UserKernel& work, const Form& form,
                                                std::shared_ptr<const Prepared> prepared,
                                                const Crew& crew, Patience patience = {});

}  // namespace arrayd::kernels::cpu::user
