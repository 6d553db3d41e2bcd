#pragma once

#include <string_view>

namespace arrayd::kernels::cuda {

// The dlopen handle of the newest lib`name`.so that a driver of CUDA `driver_major` can serve, from
// NVIDIA's wheels if this program came in one, the library path, $CUDA_HOME or /usr/local/cuda; or
// null. It is never closed, because loading it again would be slow.
void* OpenToolkitLibrary(std::string_view name, int driver_major);

}  // namespace arrayd::kernels::cuda
