#pragma once

#include "kernels/cpu/routines/blas.h"
#include "kernels/cpu/runtime/kernel.h"
#include "kernels/routine.h"

// Running the routines. No result depends on the crew.
namespace arrayd::kernels::cpu {

// Each routine's file specialises these two.
template <class Work>
Effort EffortOf(const Work& work);
template <class Work>
void RunRoutine(const Work& work, const Crew& crew);

// The bytes of Crew::workspace, which come from the pool and are charged, for a crew of `seats`.
// A routine that needs some must declare its specialisation here.
template <class Work>
int64_t WorkspaceOf(const Work& /*work*/, int /*seats*/) {
  return 0;
}
template <>
int64_t WorkspaceOf(const Fourier& work, int seats);

template <>
int64_t WorkspaceOf(const Factorize& work, int seats);

// Gives up, and returns false, once the call has taken well over that effort.
bool TryRoutine(const UserKernel& work, const Crew& crew, Effort effort);

// OK if a Factorize can run. `blas` may be null.
absl::Status CheckLapack(const Blas* blas);

// Without a `blas`, floats take the same loops as integers.
void RunRoutine(const Matmul& matmul, const Crew& crew, const Blas* blas);

}  // namespace arrayd::kernels::cpu
