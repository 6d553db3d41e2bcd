#include "kernels/cpu/routines/routines.h"

namespace arrayd::kernels::cpu {

template <>
Effort EffortOf(const UserKernel& /*work*/) {
  return 1;
}

template <>
void RunRoutine(const UserKernel& /*work*/, const Crew& /*crew*/) {}

}  // namespace arrayd::kernels::cpu
