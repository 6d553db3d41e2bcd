#pragma once

#include <atomic>
#include <memory>

#include "kernels/cpu/routines/blas.h"
#include "kernels/cpu/runtime/thread_pool.h"
#include "kernels/immediate.h"

namespace arrayd::kernels::cpu {

// All the arguments outlive the result. `blas` may be null.
std::shared_ptr<Immediate> MakeImmediate(ThreadPool& pool, const Blas* blas, Share& share,
                                         const std::atomic<bool>& cancelled);

}  // namespace arrayd::kernels::cpu
