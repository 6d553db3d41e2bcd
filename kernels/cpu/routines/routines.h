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

// Without a `blas`, floats take the same loops as integers.
void RunRoutine(const Matmul& matmul, const Crew& crew, const Blas* blas);

}  // namespace arrayd::kernels::cpu
