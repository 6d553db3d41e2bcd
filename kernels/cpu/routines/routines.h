#pragma once

#include "kernels/cpu/routines/blas.h"
#include "kernels/cpu/runtime/kernel.h"
#include "kernels/routine.h"

// Running the routines. No result depends on the crew.
namespace arrayd::kernels::cpu {

// Each routine's file specialises these three.
template <class Work>
Effort EffortOf(const Work& work);
// The memory that it holds from start to end. What a task uses belongs to its thread.
template <class Work>
int64_t ScratchBytesOf(const Work& work);
template <class Work>
void RunRoutine(const Work& work, const Crew& crew);

// Without a `blas`, floats take the same loops as integers.
void RunRoutine(const Matmul& matmul, const Crew& crew, const Blas* blas);

}  // namespace arrayd::kernels::cpu
