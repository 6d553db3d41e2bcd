#pragma once

#include "kernels/cuda/routines/routine_launcher.h"
#include "kernels/cuda/routines/routine_plan.h"

namespace arrayd::kernels::cuda {

// Another routine can scan a small table of its own, with ScanSource at this place in its sources.
inline constexpr int kScanKernel = 0;

std::string ScanSource(Fold fold, model::DType dtype);

absl::Status ScanInPlace(const Launcher& launcher, std::byte* data, int64_t outer, int64_t length,
                         int64_t inner);

}  // namespace arrayd::kernels::cuda
