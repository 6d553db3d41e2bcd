#include "kernels/cuda/runtime/stream.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/cuda/routines/blas.h"
#include "kernels/cuda/routines/routine_plan.h"
#include "kernels/cuda/runtime/in_flight.h"
#include "kernels/cuda/runtime/pacer.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

// The host fills one piece while the GPU reads the other.
constexpr int64_t kUploadPieceBytes = 4 << 20;
constexpr int64_t kUploadBytesInFlight = 2 * kUploadPieceBytes;
// A small upload counts as this much, which bounds the number of blocks in flight as well.
constexpr int64_t kLeastUploadCharge = kUploadBytesInFlight / 64;

// Kernels are held until their launches have ended, and let go a set at a time, so that a loop over
// a few kernels records no event for it.
constexpr size_t kKernelsPerSet = 32;
constexpr int kKernelSetsInFlight = 2;

constexpr int64_t kLeastScratchBytes = 256 << 10;

class CudaStream final : public Stream {
 public:
  CudaStream(StreamServices services, OwnedStream stream, std::shared_ptr<Share> share)
      : services_(services),
        context_(services.context),
        compiling_(share->compiling()),
        stream_(std::move(stream)),
        pacer_(services.gate, services.events, stream_.get(), services.limits.slice_cost,
               std::move(share)) {}

  // After a fault, which is the only way for this to fail, nothing runs any more.
  ~CudaStream() override { Finish().IgnoreError(); }

  absl::Status Launch(const Program& program, Arguments arguments) override {
    ARRAYD_RETURN_IF_ERROR(context_.Health());
    if (pacer_.cancelled()) return absl::OkStatus();

    // Whatever can run out happens before the first launch, so that a failure writes nothing.
    const std::unique_ptr<LaunchPlan> plan = Plan(program, std::move(arguments), services_.limits);
    ARRAYD_RETURN_IF_ERROR(ReleaseOldKernels());
    ARRAYD_ASSIGN_OR_RETURN(const Functions functions,
                            Hold(services_.kernels.GetAll(program, plan->variants(), compiling_)));
    ARRAYD_RETURN_IF_ERROR(ReserveScratch(plan->scratch_bytes()));
    return EnqueueAll(functions, [&](LaunchSink sink) { return plan->Run(scratch_.get(), sink); });
  }

  absl::Status Run(Routine routine) override {
    ARRAYD_RETURN_IF_ERROR(context_.Health());
    if (pacer_.cancelled()) return absl::OkStatus();

    if (const auto* product = std::get_if<Matmul>(&routine)) {
      const absl::StatusOr<bool> queued =
          blas_.Multiply(*product, [&](int64_t cost) { return pacer_.Admit(cost); });
      pacer_.Rest();
      if (!queued.ok() || *queued) return UnlessCancelled(queued.status());
    }
    const RoutinePlan plan = PlanRoutine(routine, services_.limits);
    ARRAYD_RETURN_IF_ERROR(ReleaseOldKernels());
    ARRAYD_ASSIGN_OR_RETURN(const Functions functions,
                            Hold(services_.kernels.GetAll(plan.sources, compiling_)));
    if (!StreamMayKeep(plan.scratch_bytes, services_.limits)) {
      return RunWithOwnScratch(plan, functions);
    }
    ARRAYD_RETURN_IF_ERROR(ReserveScratch(plan.scratch_bytes));
    return EnqueueAll(functions, [&](LaunchSink sink) { return plan.run(scratch_.get(), sink); });
  }

  absl::Status CopyToDevice(std::byte* target, std::span<const std::byte> source) override {
    for (size_t done = 0; done < source.size(); done += kUploadPieceBytes) {
      const size_t bytes = std::min<size_t>(source.size() - done, kUploadPieceBytes);
      ARRAYD_RETURN_IF_ERROR(Upload(target + done, source.subspan(done, bytes)));
    }
    return context_.Health();
  }

  absl::StatusOr<std::shared_ptr<const std::byte>> CopyToHost(const std::byte* source,
                                                              int64_t bytes) override {
    const auto enqueue = [&](std::byte* target) {
      return context_.Call("copying to the host", &Driver::MemcpyDtoHAsync, target,
                           DeviceAddress(source), static_cast<size_t>(bytes), stream_.get());
    };
    if (const std::shared_ptr<StagingPool::Block> block = services_.staging.Take(bytes)) {
      ARRAYD_RETURN_IF_ERROR(enqueue(block->memory.get()));
      ARRAYD_RETURN_IF_ERROR(MarkCopied(*block));
      return std::shared_ptr<const std::byte>(block, block->memory.get());
    }
    // The driver would spin while it waits to copy into pageable memory.
    const auto pageable = std::make_shared<std::vector<std::byte>>(bytes);
    ARRAYD_RETURN_IF_ERROR(Finish());
    ARRAYD_RETURN_IF_ERROR(enqueue(pageable->data()));
    ARRAYD_RETURN_IF_ERROR(Finish());
    return std::shared_ptr<const std::byte>(pageable, pageable->data());
  }

  absl::Status CopyFrom(std::byte* target, Device& owner, const std::byte* source,
                        int64_t bytes) override {
    const auto size = static_cast<size_t>(bytes);
    const auto* peer = dynamic_cast<const Peer*>(&owner);
    // Await has already waited for whatever writes host memory.
    if (peer == nullptr) return CopyToDevice(target, {source, size});
    ARRAYD_RETURN_IF_ERROR(peer->Health());
    return context_.Call("copying from another GPU", &Driver::MemcpyPeerAsync,
                         DeviceAddress(target), context_.handle(), DeviceAddress(source),
                         peer->context().handle(), size, stream_.get());
  }

  absl::StatusOr<std::shared_ptr<const Event>> Record(Timing timing) override {
    absl::StatusOr<std::shared_ptr<const Event>> event =
        services_.events.Record(stream_.get(), timing);
    // Without one the caller cannot learn when the memory of its work is free, so that is now.
    if (!event.ok()) Finish().IgnoreError();
    return event;
  }

  absl::Status Await(std::shared_ptr<const Event> event) override {
    CUevent handle = EventPool::HandleOf(*event);
    // A host function could wait in the caller's place, but may stall every other stream's.
    if (handle == nullptr) return event->Wait();
    return context_.Call("ordering streams", &Driver::StreamWaitEvent, stream_.get(), handle, 0U);
  }

  void Cancel() override { pacer_.Cancel(); }

 private:
  using Functions = absl::InlinedVector<CUfunction, 3>;

  static absl::Status UnlessCancelled(const absl::Status& status) {
    return absl::IsCancelled(status) ? absl::OkStatus() : status;
  }

  absl::StatusOr<Functions> Hold(const absl::StatusOr<Kernels>& kernels) {
    ARRAYD_RETURN_IF_ERROR(kernels.status());
    Functions functions;
    for (const std::shared_ptr<const Kernel>& kernel : *kernels) {
      functions.push_back(kernel->function);
      if (std::ranges::find(kernels_, kernel) == kernels_.end()) kernels_.push_back(kernel);
    }
    return functions;
  }

  absl::Status EnqueueAll(const Functions& functions,
                          absl::FunctionRef<absl::Status(LaunchSink)> run) {
    const absl::Status status = run([&](const KernelLaunch& launch) {
      ARRAYD_RETURN_IF_ERROR(pacer_.Admit(launch.cost));
      return Enqueue(functions[launch.variant], launch);
    });
    pacer_.Rest();
    return UnlessCancelled(status);
  }

  // For more scratch memory than a stream may keep. It waits, so as to give the memory back.
  absl::Status RunWithOwnScratch(const RoutinePlan& plan, const Functions& functions) {
    ARRAYD_ASSIGN_OR_RETURN(const DeviceMemory scratch,
                            AllocateOnDevice(context_, plan.scratch_bytes));
    absl::Status status =
        EnqueueAll(functions, [&](LaunchSink sink) { return plan.run(scratch.get(), sink); });
    status.Update(Finish());
    return status;
  }

  absl::Status Finish() { return services_.events.Finish(stream_.get()); }

  // Keeps the pool from reusing `block` before the copy just queued has ended.
  absl::Status MarkCopied(StagingPool::Block& block) {
    block.copied = Record(Timing::kUntimed).value_or(nullptr);
    return block.copied ? absl::OkStatus() : Finish();
  }

  absl::Status Enqueue(CUfunction function, const KernelLaunch& launch) {
    // The driver copies the parameters, and does not write to them.
    std::array<void*, 2> parameters = {const_cast<void*>(launch.work),
                                       const_cast<Field*>(launch.bindings)};
    return context_.Call("launching a kernel", &Driver::LaunchKernel, function, launch.blocks, 1U,
                         1U, launch.threads_x, launch.threads_y, 1U, /*sharedMemBytes=*/0U,
                         stream_.get(), parameters.data(), /*extra=*/nullptr);
  }

  absl::Status ReleaseOldKernels() {
    if (kernels_.size() < kKernelsPerSet) return absl::OkStatus();
    ARRAYD_RETURN_IF_ERROR(kernel_sets_.MakeRoom(1));
    ARRAYD_ASSIGN_OR_RETURN(std::shared_ptr<const Event> ended, Record(Timing::kUntimed));
    kernel_sets_.Add(1, std::move(ended), std::make_shared<KernelSet>(std::exchange(kernels_, {})));
    return absl::OkStatus();
  }

  absl::Status ReserveScratch(int64_t bytes) {
    if (bytes <= scratch_bytes_) return absl::OkStatus();
    if (scratch_) ARRAYD_RETURN_IF_ERROR(Finish());
    scratch_.reset();
    scratch_bytes_ = 0;
    const auto size =
        static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max(bytes, kLeastScratchBytes)));
    ARRAYD_ASSIGN_OR_RETURN(scratch_, AllocateOnDevice(context_, size));
    scratch_bytes_ = size;
    return absl::OkStatus();
  }

  absl::Status Upload(std::byte* target, std::span<const std::byte> piece) {
    const auto enqueue = [&](const std::byte* source) {
      return context_.Call("copying to the device", &Driver::MemcpyHtoDAsync, DeviceAddress(target),
                           source, piece.size(), stream_.get());
    };
    const int64_t charge = std::max(std::ssize(piece), kLeastUploadCharge);
    ARRAYD_RETURN_IF_ERROR(uploads_.MakeRoom(charge));
    const std::shared_ptr<StagingPool::Block> block = services_.staging.Take(std::ssize(piece));
    if (!block) {
      ARRAYD_RETURN_IF_ERROR(enqueue(piece.data()));
      return Finish();
    }
    std::memcpy(block->memory.get(), piece.data(), piece.size());
    ARRAYD_RETURN_IF_ERROR(enqueue(block->memory.get()));
    ARRAYD_RETURN_IF_ERROR(MarkCopied(*block));
    if (block->copied) uploads_.Add(charge, block->copied);
    return absl::OkStatus();
  }

  using KernelSet = std::vector<std::shared_ptr<const Kernel>>;

  const StreamServices services_;
  const Context& context_;
  Compiling& compiling_;  // Of the share, which the pacer keeps.
  const OwnedStream stream_;
  Blas blas_{context_, stream_.get(), services_.limits};
  Pacer pacer_;

  KernelSet kernels_;  // Launched since the last set was closed.
  InFlight kernel_sets_{kKernelSetsInFlight};
  InFlight uploads_{kUploadBytesInFlight};
  DeviceMemory scratch_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

bool StreamMayKeep(int64_t scratch_bytes, const LaunchLimits& limits) {
  return scratch_bytes <= std::max(limits.scratch_bytes, kLeastScratchBytes);
}

absl::StatusOr<std::unique_ptr<Stream>> OpenStream(StreamServices services,
                                                   std::shared_ptr<Share> share) {
  ARRAYD_ASSIGN_OR_RETURN(OwnedStream stream, CreateStream(services.context));
  return std::make_unique<CudaStream>(services, std::move(stream), std::move(share));
}

}  // namespace arrayd::kernels::cuda
