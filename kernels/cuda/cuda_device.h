#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/device.h"

namespace arrayd::kernels::cuda {

// For one kernel of a user.
struct CompilingLimits {
  std::chrono::milliseconds processor_time = std::chrono::seconds(120);
  int64_t memory_bytes = int64_t{2} << 30;
  // Of each GPU thread's stack. For all threads together, the driver keeps the most that any kernel
  // has needed, and no tenant pays for that.
  int local_bytes = 2048;
};

struct Options {
  int ordinal = 0;
  // Where compiled kernels are kept between runs. Empty keeps them in memory only.
  std::filesystem::path cache_directory;
  // Beyond these, the kernels used least recently are dropped.
  int64_t cache_directory_bytes = int64_t{512} << 20;
  int cached_kernels = 2048;
  // Counted apart, since they may be far larger, and must not crowd out the others.
  int cached_user_kernels = 256;
  CompilingLimits compiling;
  // The most page-locked host memory for transfers. Beyond it they are slower, and block.
  int64_t pinned_bytes = int64_t{256} << 20;
  // The most of clients' memory that is page-locked for transfers. Beyond it they are staged.
  int64_t pinned_ring_bytes = int64_t{512} << 20;
  // The most that a fold takes for its partial results. With less, it takes more launches.
  int64_t scratch_bytes = int64_t{8} << 20;
  // The estimated time of a slice. Shorter ones share a GPU more finely, and leave more gaps.
  std::chrono::microseconds slice_time{1074};
  // How long a wait for a stream's last work polls before it sleeps.
  std::chrono::microseconds poll_time{50};
  // Whether a kernel with one result also stores it in the host's memory, to spare a read its copy.
  bool mirror_scalars = true;
  // Otherwise every matrix product runs in our own kernel.
  bool use_cublas = true;
};

// Loads the driver and NVRTC. The error says what is missing and how to get it, also in a build
// without the CUDA back end.
absl::StatusOr<std::unique_ptr<Device>> Open(const Options& options);

// The GPUs that the driver sees, by ordinal, each with its total memory. Loads only the driver, and
// makes no context.
absl::StatusOr<std::vector<DeviceInfo>> List();

}  // namespace arrayd::kernels::cuda
