#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "kernels/cpu/runtime/kernel.h"
#include "kernels/cpu/user/engine.h"
#include "kernels/work/user_kernel.h"

namespace arrayd::kernels::cpu::user {

// A function in one form, ready to run. Thread-safe.
struct Prepared {
  std::unique_ptr<const Engine> engine;
  std::vector<Input> inputs;
  std::vector<ElementStream> streams;
  // What its last call took, summed over the threads. Negative before the first.
  mutable std::atomic<double> nanoseconds_per_point = -1;
};

// The best form for a call on this processor.
Form FormFor(const UserKernel& work);

// From a bounded cache, which knows a function by its address, so tenants share nothing. Null if it
// is not there.
std::shared_ptr<const Prepared> FindPrepared(const ir::Verified& function, const Form& form);

// Makes it and adds it to that cache, and counts this as the share's compiling.
std::shared_ptr<const Prepared> Prepare(const std::shared_ptr<const ir::Verified>& function,
                                        const Form& form, Share& share);

}  // namespace arrayd::kernels::cpu::user
