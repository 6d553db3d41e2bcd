#pragma once

#include <optional>

#include "kernels/cpu/user/call.h"

// Which form of a function runs a call. Every form gives the same bits, and which is quickest
// depends on the data and the processor, so now and then two of them race.
namespace arrayd::kernels::cpu::user {

// By the last such call, summed over the threads.
std::optional<double> ExpectedNanoseconds(const UserKernel& work);

// Returns false if that took longer than its `patience`, and then the call must be run again.
bool RunInBestForm(const UserKernel& work, const Crew& crew, Patience patience = {});

}  // namespace arrayd::kernels::cpu::user
