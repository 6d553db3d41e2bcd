#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/cuda/program/launch_plan.h"
#include "kernels/cuda/skeleton/user_parameters.h"
#include "kernels/cuda/user_kernels/frame.h"
#include "kernels/work/user_kernel.h"

namespace arrayd::kernels::cuda {

// The launches of one call of a user's kernel. Knows nothing of the driver.
class UserKernelPlan {
 public:
  // One multiprocessor holds `resident_blocks` of the kernel at once.
  UserKernelPlan(const UserKernel& work, const Frame& frame, LaunchLimits limits,
                 int resident_blocks);

  const UserKernel& work() const { return work_; }
  bool pauses() const { return frame_bytes_ > 0; }
  int64_t scratch_bytes() const { return pauses() ? kHeadBytes + blocks_ * frame_bytes_ : 0; }

  // For a function that does not pause, whose cost is known. Its status word must be zero.
  absl::Status LaunchAll(LaunchSink sink) const;

  // Scratch memory begins with this, which must be zeros before each slice.
  struct Head {
    SliceReport report;  // For when the host has no memory that the GPU can write.
    Rendezvous rendezvous;
  };

  // For a function that pauses. It ends by the clock, and then fills in `report`.
  absl::Status LaunchSlice(bool is_first, std::byte* scratch, std::byte* report,
                           LaunchSink sink) const;

 private:
  static constexpr int64_t kHeadBytes = 256;

  const UserKernel& work_;
  const LaunchLimits limits_;
  const int64_t frame_bytes_;  // Of a block.
  int64_t blocks_ = 0;
  UserWork whole_{};
  std::vector<Field> bindings_;
};

}  // namespace arrayd::kernels::cuda
