#include "kernels/cuda/runtime/user_kernel_runner.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

constexpr size_t kKeptFrames = 16;

}  // namespace

const Frame& UserKernelRunner::FrameFor(const std::shared_ptr<const ir::Verified>& function) {
  for (const auto& [known, frame] : frames_) {
    if (known.lock() == function) return frame;
  }
  if (frames_.size() == kKeptFrames) frames_.pop_back();
  return frames_.emplace_front(function, FrameOf(*function)).second;
}

absl::Status UserKernelRunner::Run(const UserKernelPlan& plan, std::byte* scratch, LaunchSink sink,
                                   Mirror& mirror) {
  const UserKernel& work = plan.work();
  if (!plan.pauses()) {
    if (work.status != nullptr) ARRAYD_RETURN_IF_ERROR(Clear(work.status, sizeof(uint64_t)));
    return plan.LaunchAll(sink);
  }
  // Most calls take one slice. After that a spare one keeps the GPU busy while the host wakes.
  std::deque<Slice> queued;
  for (size_t wanted = 1;; wanted = 2) {
    while (queued.size() < wanted) {
      ARRAYD_ASSIGN_OR_RETURN(queued.emplace_back(), QueueSlice(plan, wanted == 1, scratch, sink));
    }
    const Slice slice = std::move(queued.front());
    queued.pop_front();
    ARRAYD_RETURN_IF_ERROR(slice.end->Wait());
    SliceReport report{};
    std::memcpy(&report, slice.report.get(), sizeof(report));
    if (report.fault != 0) return Fail(work, report.fault);
    if (report.unfinished != 0) continue;
    mirror = slice.block;
    return absl::OkStatus();
  }
}

absl::StatusOr<UserKernelRunner::Slice> UserKernelRunner::QueueSlice(const UserKernelPlan& plan,
                                                                     bool is_first,
                                                                     std::byte* scratch,
                                                                     LaunchSink sink) {
  Slice slice{.block = services_.staging.Take(sizeof(SliceReport))};
  std::byte* const report = slice.block ? slice.block->memory.get() : scratch;
  if (slice.block) std::memset(report, 0, sizeof(SliceReport));
  ARRAYD_RETURN_IF_ERROR(pacer_.RunTimed([&] {
    ARRAYD_RETURN_IF_ERROR(Clear(scratch, sizeof(UserKernelPlan::Head)));
    return plan.LaunchSlice(is_first, scratch, report, sink);
  }));
  if (slice.block) {
    slice.report = {slice.block, report};
  } else {
    ARRAYD_ASSIGN_OR_RETURN(slice.report, stream_.CopyToHost(report, sizeof(SliceReport)));
  }
  ARRAYD_ASSIGN_OR_RETURN(slice.end, stream_.Record(Timing::kUntimed));
  if (slice.block) slice.block->copied = slice.end;
  return slice;
}

// What no element has written yet is another tenant's data.
absl::Status UserKernelRunner::Fail(const UserKernel& work, uint64_t fault) {
  const ir::Function& function = work.function->function();
  const int64_t slice_bytes = std::max<int64_t>(services_.limits.slice_cost / kByteCost, 1);
  for (size_t i = 0; i < work.results.size(); ++i) {
    const int64_t bytes =
        work.points() * model::SizeOf(function.variables[function.results[i]].dtype);
    for (int64_t done = 0; done < bytes; done += slice_bytes) {
      const int64_t piece = std::min(bytes - done, slice_bytes);
      ARRAYD_RETURN_IF_ERROR(pacer_.Admit(CostOf(piece, 0)));
      ARRAYD_RETURN_IF_ERROR(Clear(work.results[i] + done, piece));
    }
  }
  pacer_.Rest();
  return stream_.CopyToDevice(work.status, std::as_bytes(std::span(&fault, 1)));
}

absl::Status UserKernelRunner::Clear(std::byte* data, int64_t bytes) {
  timeline_.NoteWork();
  return services_.context.Call("clearing memory", &Driver::MemsetD8Async, DeviceAddress(data),
                                uint8_t{0}, static_cast<size_t>(bytes), handle_);
}

}  // namespace arrayd::kernels::cuda
