#pragma once

#include <cstdint>
#include <string>

#include "kernels/cuda/user_kernels/frame.h"
#include "kernels/work/user_kernel.h"
#include "proto/ir/verifier.h"

namespace arrayd::kernels::cuda {

// Narrow code is shorter. It serves if every extent and stride of a whole array fits an int32.
enum class Indexing : uint8_t { kNarrow, kWide };
Indexing IndexingFor(const UserKernel& work);

// CUDA C++ that puts the function into skeleton/user_kernel.cuh. All that it takes from the
// function is numbers, and its key decides them.
std::string SourceOf(const ir::Verified& verified, const Frame& frame, Indexing indexing);

}  // namespace arrayd::kernels::cuda
