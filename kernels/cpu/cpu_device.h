#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/device.h"

namespace arrayd::kernels::cpu {

struct Options {
  // How many threads compute at once, over all streams. Zero means one for each usable core.
  int threads = 0;
  // OpenBLAS, as dlopen finds it. Without it, products of floats take slower loops.
  std::string blas_library = "libopenblas.so.0";
};

absl::StatusOr<std::unique_ptr<Device>> Open(const Options& options);

}  // namespace arrayd::kernels::cpu
