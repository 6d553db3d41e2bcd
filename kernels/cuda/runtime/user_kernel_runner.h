#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>

#include "kernels/cuda/routines/user_kernel_plan.h"
#include "kernels/cuda/runtime/pacer.h"
#include "kernels/cuda/runtime/stream.h"

namespace arrayd::kernels::cuda {

// Takes users' kernels through one stream. One thread at a time uses it.
class UserKernelRunner {
 public:
  // Host memory that begins with the call's status word.
  using Mirror = std::shared_ptr<StagingPool::Block>;

  UserKernelRunner(const StreamServices& services, Stream& stream, CUstream handle,
                   Timeline& timeline, Pacer& pacer)
      : services_(services), stream_(stream), handle_(handle), timeline_(timeline), pacer_(pacer) {}

  // It remembers the last few. The result is valid until the next call.
  const Frame& FrameFor(const std::shared_ptr<const ir::Verified>& function);

  // Only running shows how many slices a function that pauses takes, so this returns once they
  // have ended. For any other it does not wait. It may set `mirror`.
  absl::Status Run(const UserKernelPlan& plan, std::byte* scratch, LaunchSink sink, Mirror& mirror);

 private:
  struct Slice {
    std::shared_ptr<const Event> end;
    std::shared_ptr<const std::byte> report;  // Filled by then.
    Mirror block;                             // That holds the report, if the GPU writes it there.
  };

  absl::StatusOr<Slice> QueueSlice(const UserKernelPlan& plan, bool is_first, std::byte* scratch,
                                   LaunchSink sink);
  absl::Status Fail(const UserKernel& work, uint64_t fault);
  absl::Status Clear(std::byte* data, int64_t bytes);

  const StreamServices& services_;
  Stream& stream_;
  const CUstream handle_;
  Timeline& timeline_;
  Pacer& pacer_;
  std::deque<std::pair<std::weak_ptr<const ir::Verified>, Frame>> frames_;  // Newest first.
};

}  // namespace arrayd::kernels::cuda
