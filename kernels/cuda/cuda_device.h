#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "kernels/device.h"

namespace arrayd::kernels::cuda {

struct Options {
  int ordinal = 0;
  // Where compiled kernels are kept between runs. Empty keeps them in memory only.
  std::filesystem::path cache_directory;
};

// Loads the driver and NVRTC. The error says what is missing and how to get it, also in a build
// without the CUDA back end.
absl::StatusOr<std::unique_ptr<Device>> Open(const Options& options);

}  // namespace arrayd::kernels::cuda
