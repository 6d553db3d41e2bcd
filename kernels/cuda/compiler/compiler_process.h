#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/cuda/compiler/compiler.h"
#include "kernels/cuda/cuda_device.h"

namespace arrayd::kernels::cuda {

// The image that `compiler` makes of `source`, from a child process with a low priority. NVRTC can
// be neither limited nor stopped from within, and in CUDA 12 one compilation holds up all others of
// its process. The child is the running program again, and never reaches its `main`.
absl::StatusOr<std::string> CompileInAProcess(const Compiler& compiler, const std::string& source,
                                              const CompilingLimits& limits,
                                              absl::FunctionRef<bool()> is_cancelled);

}  // namespace arrayd::kernels::cuda
