#pragma once

#include <string>

#include "kernels/cuda/bands/joined_bands.h"
#include "kernels/cuda/program/variant.h"

namespace arrayd::kernels::cuda {

// CUDA C++ over skeleton/bands.cuh, for blocks of up to `threads`. The variant's family is that of
// the folds on their own, and its `unroll` counts the packets that a thread holds.
std::string GenerateSource(const JoinedBands& bands, const Variant& variant, int threads);

}  // namespace arrayd::kernels::cuda
