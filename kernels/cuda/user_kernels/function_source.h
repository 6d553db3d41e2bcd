#pragma once

#include <string>

#include "kernels/cuda/user_kernels/frame.h"
#include "proto/ir/verifier.h"

namespace arrayd::kernels::cuda {

// CUDA C++ that puts the function into skeleton/user_kernel.cuh. All that it takes from the
// function is numbers, and its key decides them.
std::string SourceOf(const ir::Verified& verified, const Frame& frame);

}  // namespace arrayd::kernels::cuda
