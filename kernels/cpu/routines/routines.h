#pragma once

#include "kernels/cpu/routines/blas.h"
#include "kernels/cpu/runtime/kernel.h"
#include "kernels/routine.h"

// Running the routines. No result depends on the crew.
namespace arrayd::kernels::cpu {

Effort EffortOf(const Gather& gather);
Effort EffortOf(const Scatter& scatter);
Effort EffortOf(const Scan& scan);
Effort EffortOf(const Nonzero& nonzero);
Effort EffortOf(const Compress& compress);
Effort EffortOf(const Matmul& matmul);
Effort EffortOf(const Sort& sort);
Effort EffortOf(const Search& search);
Effort EffortOf(const Bincount& bincount);

// The memory that a routine holds from start to end. What a task uses belongs to its thread.
int64_t ScratchBytesOf(const Matmul& matmul);
int64_t ScratchBytesOf(const Sort& sort);
int64_t ScratchBytesOf(const Bincount& bincount);
template <class Other>
int64_t ScratchBytesOf(const Other& /*routine*/) {
  return 0;
}

void RunRoutine(const Gather& gather, const Crew& crew);
void RunRoutine(const Scatter& scatter, const Crew& crew);
void RunRoutine(const Scan& scan, const Crew& crew);
void RunRoutine(const Nonzero& nonzero, const Crew& crew);
void RunRoutine(const Compress& compress, const Crew& crew);
void RunRoutine(const Sort& sort, const Crew& crew);
void RunRoutine(const Search& search, const Crew& crew);
void RunRoutine(const Bincount& bincount, const Crew& crew);
// Without a `blas`, floats take the same loops as integers.
void RunRoutine(const Matmul& matmul, const Crew& crew, const Blas* blas);

}  // namespace arrayd::kernels::cpu
