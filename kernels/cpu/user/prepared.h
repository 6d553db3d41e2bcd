#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <vector>

#include "kernels/cpu/runtime/kernel.h"
#include "kernels/cpu/user/engine.h"
#include "kernels/work/user_kernel.h"

namespace arrayd::kernels::cpu::user {

// For the whole process. What one form counts as at least bounds the mappings of machine code too.
inline constexpr int64_t kMostCachedBytes = 32 << 20;
inline constexpr int64_t kLeastCachedBytes = 16 << 10;

// A function in one form, ready to run. Thread-safe.
struct Prepared {
  // What calls have shown, for which this was the widest form.
  struct Record {
    std::atomic<Form::Width> width;                 // The quickest.
    std::atomic<double> nanoseconds_per_point = 0;  // In the last, summed over the threads.
    std::atomic<int64_t> nanoseconds_since_race = 0;
    std::atomic<std::chrono::nanoseconds> last_race;
    std::atomic<uint8_t> races = 0;
  };

  std::unique_ptr<const Engine> engine;
  bool is_machine_code = false;
  std::vector<Input> inputs;
  std::vector<ElementStream> streams;
  mutable Record record;
};

// The widest form that suits a call on this processor.
Form FormFor(const UserKernel& work);

// From a bounded cache, which knows a function by its address, so tenants share nothing. Null if it
// is not there.
std::shared_ptr<const Prepared> FindPrepared(const ir::Verified& function, const Form& form);

// Making it is a task of the crew, and counts as the share's compiling. What machine code cannot be
// made for is interpreted.
std::shared_ptr<const Prepared> FindOrPrepare(const std::shared_ptr<const ir::Verified>& function,
                                              const Form& form, const Crew& crew);

}  // namespace arrayd::kernels::cpu::user
