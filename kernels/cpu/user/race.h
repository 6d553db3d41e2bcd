#pragma once

#include <chrono>

#include "kernels/cpu/user/worker.h"

namespace arrayd::kernels::cpu::user {

struct RaceResult {
  bool challenger_wins = false;
  std::chrono::nanoseconds length{0};
};

// Times two forms of a call's function on a few runs of about `points` of its elements, whose
// results it overwrites. The challenger loses unless it has proved quicker within the `budget`.
RaceResult Race(const UserKernel& work, const BoundCode& holder, const BoundCode& challenger,
                const Crew& crew, int64_t points, std::chrono::nanoseconds budget);

}  // namespace arrayd::kernels::cpu::user
