#include "kernels/cuda/runtime/stream.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/cuda/bands/band_plan.h"
#include "kernels/cuda/program/signature.h"
#include "kernels/cuda/routines/blas_plan.h"
#include "kernels/cuda/routines/routine_plan.h"
#include "kernels/cuda/runtime/in_flight.h"
#include "kernels/cuda/runtime/pacer.h"
#include "kernels/cuda/runtime/user_kernel_runner.h"
#include "kernels/errand.h"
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

// For a stream that is given no source: one allocation, which only grows.
class KeptScratch final : public ScratchSource {
 public:
  KeptScratch(const Context& context, Timeline& timeline)
      : context_(context), timeline_(timeline) {}

  absl::StatusOr<std::byte*> Take(int64_t bytes) override {
    if (bytes <= bytes_) return memory_.get();
    if (memory_) ARRAYD_RETURN_IF_ERROR(timeline_.Finish());
    memory_.reset();
    bytes_ = 0;
    ARRAYD_ASSIGN_OR_RETURN(memory_, AllocateOnDevice(context_, bytes));
    bytes_ = bytes;
    return memory_.get();
  }

 private:
  const Context& context_;
  Timeline& timeline_;
  DeviceMemory memory_;
  int64_t bytes_ = 0;
};

// A single result, as a client is likely to read: a fold of everything, or arithmetic on such.
// Mirroring a map takes a kernel of its own, which an array of one element is not worth.
bool HasScalarResult(const Program& program, const Arguments& arguments) {
  const model::Dims& shape = arguments.shape;
  if (!program.fold) return shape.empty() && std::ssize(arguments.operands) < ir::kMaxOperands;
  return std::all_of(shape.begin(), shape.end() - arguments.reduced_rank,
                     [](int64_t extent) { return extent == 1; });
}

int ResultSize(const Program& program) {
  const bool is_position = program.fold && FindsPosition(*program.fold);
  return model::SizeOf(is_position ? model::DType::kInt64
                                   : program.steps[program.stores[0].step].dtype);
}

class CudaStream final : public Stream {
 public:
  CudaStream(StreamServices services, OwnedStream stream, std::shared_ptr<Share> share)
      : services_(services),
        context_(services.context),
        compiling_(share->compiling()),
        stream_(std::move(stream)),
        pacer_(services.gate, timeline_, services.limits.slice_cost, std::move(share)) {}

  // After a fault, which is the only way for this to fail, nothing runs any more.
  ~CudaStream() override { Finish().IgnoreError(); }

  absl::Status Launch(const Program& program, Arguments arguments) override {
    ARRAYD_RETURN_IF_ERROR(context_.Health());
    mirrored_ = {};
    if (pacer_.cancelled()) return absl::OkStatus();
    if (services_.mirror_scalars && HasScalarResult(program, arguments)) {
      if (!mirror_) mirror_ = services_.staging.Take(model::SizeOf(model::DType::kComplex128));
      if (mirror_) return UnlessCancelled(LaunchMirrored(program, std::move(arguments)));
    }
    return UnlessCancelled(
        RunPlan(program, *Plan(program, std::move(arguments), services_.limits)));
  }

  absl::Status LaunchBands(const Bands& bands) override {
    ARRAYD_RETURN_IF_ERROR(context_.Health());
    mirrored_ = {};
    if (pacer_.cancelled()) return absl::OkStatus();
    return UnlessCancelled(RunPlan(PlanBands(bands, services_.limits)));
  }

  absl::Status Run(Routine routine) override {
    ARRAYD_RETURN_IF_ERROR(context_.Health());
    mirrored_ = {};
    if (pacer_.cancelled()) return absl::OkStatus();

    if (const auto* product = std::get_if<Matmul>(&routine)) {
      const auto plan = PlanBlas(*product, services_.limits, context_.gpu().architecture);
      if (plan && services_.blas.Available()) return UnlessCancelled(RunPlan(*plan));
    }
    if (const auto* matrices = std::get_if<Factorize>(&routine)) {
      const auto plan = PlanSolver(*matrices, services_.limits);
      if (plan) return UnlessCancelled(RunPlan(*plan));
    }
    if (const auto* transform = std::get_if<Fourier>(&routine)) {
      return UnlessCancelled(RunPlan(PlanFft(*transform, services_.limits)));
    }
    if (const auto* call = std::get_if<UserKernel>(&routine)) {
      return UnlessCancelled(RunUserKernel(*call));
    }
    return UnlessCancelled(RunPlan(PlanRoutine(routine, services_.limits)));
  }

  void TakeScratchFrom(ScratchSource& source) override { scratch_ = &source; }

  std::shared_ptr<const std::byte> MirroredResult(const std::byte* source, int64_t bytes) override {
    if (source != mirrored_.data() || bytes != std::ssize(mirrored_)) return nullptr;
    if (!MarkCopied(*mirror_).ok()) return nullptr;
    mirrored_ = {};
    const std::shared_ptr<StagingPool::Block> block = std::exchange(mirror_, nullptr);
    return {block, block->memory.get()};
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
      return CopyToPinned({target, static_cast<size_t>(bytes)}, source);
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

  absl::Status CopyFromPinned(std::byte* target, std::span<const std::byte> source) override {
    return Queue("copying to the device", &Driver::MemcpyHtoDAsync, DeviceAddress(target),
                 source.data(), source.size(), stream_.get());
  }

  absl::Status CopyToPinned(std::span<std::byte> target, const std::byte* source) override {
    return Queue("copying to the host", &Driver::MemcpyDtoHAsync, target.data(),
                 DeviceAddress(source), target.size(), stream_.get());
  }

  absl::Status CopyFrom(std::byte* target, Device& owner, const std::byte* source,
                        int64_t bytes) override {
    const auto size = static_cast<size_t>(bytes);
    const auto* peer = dynamic_cast<const Peer*>(&owner);
    // Await has already waited for whatever writes host memory.
    if (peer == nullptr) return CopyToDevice(target, {source, size});
    ARRAYD_RETURN_IF_ERROR(peer->Health());
    return Queue("copying from another GPU", &Driver::MemcpyPeerAsync, DeviceAddress(target),
                 context_.handle(), DeviceAddress(source), peer->context().handle(), size,
                 stream_.get());
  }

  absl::StatusOr<std::shared_ptr<const Event>> Record(Timing timing) override {
    absl::StatusOr<std::shared_ptr<const Event>> event = timeline_.Record(timing);
    // Without one the caller cannot learn when the memory of its work is free, so that is now.
    if (!event.ok()) Finish().IgnoreError();
    return event;
  }

  absl::Status Await(std::shared_ptr<const Event> event) override {
    CUevent handle = EventPool::HandleOf(*event);
    // A host function could wait in the caller's place, but may stall every other stream's.
    if (handle == nullptr) {
      if (interrupted_ != nullptr && !event->WaitUnless(*interrupted_)) return Cancelled();
      return event->Wait();
    }
    return Queue("ordering streams", &Driver::StreamWaitEvent, stream_.get(), handle, 0U);
  }

  void MeterWith(const std::shared_ptr<Meter>& meter) override { pacer_.MeterWith(meter); }

  void WorkFor(const std::shared_ptr<Errand>* errand) override {
    pacer_.WorkFor(errand != nullptr ? errand->get() : nullptr);
  }

  void Heed(const std::atomic<bool>& interrupted) override { interrupted_ = &interrupted; }

  void Cancel() override { pacer_.Cancel(); }

 private:
  static absl::Status UnlessCancelled(const absl::Status& status) {
    return absl::IsCancelled(status) ? absl::OkStatus() : status;
  }

  // For whatever is queued without going through the pacer.
  template <class... Parameters>
  absl::Status Queue(std::string_view doing, Parameters... parameters) {
    timeline_.NoteWork();
    mirrored_ = {};
    return context_.Call(doing, parameters...);
  }

  absl::Status LaunchMirrored(Program program, Arguments arguments) {
    const std::span<const std::byte> result(arguments.operands[program.stores[0].operand].data,
                                            ResultSize(program));
    std::byte* const host = mirror_->memory.get();
    if (!program.fold) {
      program.stores.push_back(
          {program.stores[0].step, static_cast<uint16_t>(arguments.operands.size())});
      arguments.operands.push_back({host});
    }
    const std::unique_ptr<LaunchPlan> plan = Plan(program, std::move(arguments), services_.limits);
    plan->MirrorFold(host);
    ARRAYD_RETURN_IF_ERROR(RunPlan(program, *plan));
    mirrored_ = result;
    return absl::OkStatus();
  }

  // Whatever can run out happens before the first launch, so that a failure writes nothing.
  absl::Status RunPlan(const Program& program, LaunchPlan& plan) {
    ARRAYD_ASSIGN_OR_RETURN(std::byte* const scratch, TakeScratch(plan.scratch_bytes()));
    return EnqueueAll(services_.kernels.GetAll(program, plan.variants(), compiling_),
                      [&](LaunchSink sink) { return plan.Run(scratch, sink); });
  }

  absl::Status RunPlan(const RoutinePlan& plan) {
    ARRAYD_ASSIGN_OR_RETURN(std::byte* const scratch, TakeScratch(plan.scratch_bytes));
    return EnqueueAll(services_.kernels.GetAll(plan.sources, compiling_),
                      [&](LaunchSink sink) { return plan.run(scratch, sink); });
  }

  absl::Status RunPlan(const BlasPlan& plan) {
    ARRAYD_ASSIGN_OR_RETURN(std::byte* const scratch, TakeScratch(plan.scratch_bytes));
    ARRAYD_ASSIGN_OR_RETURN(const Blas::Loan loan, services_.blas.Borrow());
    const auto copy = std::bind_front(&CudaStream::RunBetweenCalls, this);
    const auto multiply = [&](const Gemm& gemm) {
      ARRAYD_RETURN_IF_ERROR(pacer_.Admit(gemm.cost));
      return services_.blas.Enqueue(*loan, stream_.get(), gemm);
    };
    absl::Status status = plan.run(scratch, {copy, multiply});
    pacer_.Rest();
    return status;
  }

  absl::Status RunPlan(const SolverPlan& plan) {
    Solver& solver = services_.solver;
    ARRAYD_ASSIGN_OR_RETURN(const Solver::Loan loan, solver.Borrow(stream_.get()));
    ARRAYD_ASSIGN_OR_RETURN(const Solver::Needs needs, solver.NeedsOf(*loan, plan.calls));
    ARRAYD_RETURN_IF_ERROR(scratch_->Charge(needs.host_bytes));
    ARRAYD_ASSIGN_OR_RETURN(std::byte* const scratch,
                            TakeScratch(plan.scratch_bytes + needs.device_bytes));
    const auto host = std::make_unique_for_overwrite<std::byte[]>(needs.host_bytes);
    const Solver::Workspace workspace{
        {scratch + plan.scratch_bytes, static_cast<size_t>(needs.device_bytes)},
        {host.get(), static_cast<size_t>(needs.host_bytes)}};
    absl::Status called;
    const auto call = [&](const SolverCall& one) {
      const auto enqueue = [&] { return called = solver.Enqueue(*loan, one, workspace); };
      if (needs.host_bytes > 0 ||
          one.cost > BlasPlan::kSlicesPerGemm * services_.limits.slice_cost) {
        return pacer_.RunAside(one.cost, enqueue);
      }
      ARRAYD_RETURN_IF_ERROR(pacer_.Admit(one.cost));
      return enqueue();
    };
    const absl::Status status =
        EnqueueAll(services_.kernels.GetAll(plan.sources, compiling_),
                   [&](LaunchSink launch) { return plan.run(scratch, {launch, call}); });
    // It writes only its results, so it may be tried again if the library lacked memory.
    return called.ok() ? status : called;
  }

  absl::Status RunPlan(const FftPlan& plan) {
    std::vector<std::shared_ptr<FftHandle>> handles;
    int64_t workspace_bytes = 0;
    for (const FftShape& shape : plan.shapes) {
      ARRAYD_RETURN_IF_ERROR(scratch_->Charge(Fft::BytesOf(shape)));
      ARRAYD_ASSIGN_OR_RETURN(handles.emplace_back(), services_.fft.Find(shape));
      workspace_bytes = std::max(workspace_bytes, handles.back()->workspace_bytes());
    }
    ARRAYD_ASSIGN_OR_RETURN(std::byte* const scratch,
                            TakeScratch(plan.scratch_bytes + workspace_bytes));
    const auto copy = std::bind_front(&CudaStream::RunBetweenCalls, this);
    const auto transform = [&](const FftCall& call) {
      const auto enqueue = [&] {
        return handles[call.shape]->Enqueue(stream_.get(), scratch + plan.scratch_bytes, call);
      };
      if (call.cost > 2 * FftPlan::kSlicesPerCall * services_.limits.slice_cost) {
        return pacer_.RunAside(call.cost, enqueue);
      }
      ARRAYD_RETURN_IF_ERROR(pacer_.Admit(call.cost));
      return enqueue();
    };
    absl::Status status = plan.run(scratch, {copy, transform});
    pacer_.Rest();
    if (const auto end = Record(Timing::kUntimed); end.ok()) {
      for (const auto& handle : handles) handle->HoldUntil(stream_.get(), *end);
    }
    return status;
  }

  absl::Status RunUserKernel(const UserKernel& call) {
    const Frame& frame = user_kernels_.FrameFor(call.function);
    ARRAYD_ASSIGN_OR_RETURN(
        const Kernels kernels,
        services_.kernels.GetAll(call, frame, compiling_, [&] { return pacer_.cancelled(); }));
    const UserKernelPlan plan(call, frame, services_.limits, kernels[0]->resident_blocks);
    ARRAYD_ASSIGN_OR_RETURN(std::byte* const scratch, TakeScratch(plan.scratch_bytes()));
    UserKernelRunner::Mirror status;
    ARRAYD_RETURN_IF_ERROR(EnqueueAll(
        kernels, [&](LaunchSink sink) { return user_kernels_.Run(plan, scratch, sink, status); }));
    if (status != nullptr && call.status != nullptr) {
      // The work that wrote to the old mirror has ended.
      mirror_ = std::move(status);
      mirrored_ = {call.status, sizeof(uint64_t)};
    }
    return absl::OkStatus();
  }

  // A map between the calls of a library.
  absl::Status RunBetweenCalls(const Program& program, Arguments arguments) {
    // It may have to be compiled.
    pacer_.Rest();
    return RunPlan(program, *Plan(program, std::move(arguments), services_.limits));
  }

  absl::StatusOr<std::byte*> TakeScratch(int64_t bytes) {
    return bytes > 0 ? scratch_->Take(bytes) : nullptr;
  }

  absl::Status EnqueueAll(const absl::StatusOr<Kernels>& kernels,
                          absl::FunctionRef<absl::Status(LaunchSink)> run) {
    ARRAYD_RETURN_IF_ERROR(kernels.status());
    ARRAYD_RETURN_IF_ERROR(ReleaseOldKernels());
    for (const std::shared_ptr<const Kernel>& kernel : *kernels) {
      if (std::ranges::find(kernels_, kernel) == kernels_.end()) kernels_.push_back(kernel);
    }
    int64_t queued = 0;
    absl::Status status = run([&](const KernelLaunch& launch) {
      ARRAYD_RETURN_IF_ERROR(pacer_.Admit(launch.cost));
      ARRAYD_RETURN_IF_ERROR(Enqueue((*kernels)[launch.variant]->function, launch));
      ++queued;
      return absl::OkStatus();
    });
    pacer_.Rest();
    // A lack of memory tells the caller that it may try again.
    if (queued == 0 || !absl::IsResourceExhausted(status)) return status;
    return model::Error(model::ErrorKind::kInternal,
                        "the work was done only in part: " + std::string(status.message()));
  }

  absl::Status Finish() { return timeline_.Finish(); }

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

  absl::Status Upload(std::byte* target, std::span<const std::byte> piece) {
    const int64_t charge = std::max(std::ssize(piece), kLeastUploadCharge);
    ARRAYD_RETURN_IF_ERROR(uploads_.MakeRoom(charge));
    const std::shared_ptr<StagingPool::Block> block = services_.staging.Take(std::ssize(piece));
    if (!block) {
      ARRAYD_RETURN_IF_ERROR(CopyFromPinned(target, piece));
      return Finish();
    }
    std::memcpy(block->memory.get(), piece.data(), piece.size());
    ARRAYD_RETURN_IF_ERROR(CopyFromPinned(target, {block->memory.get(), piece.size()}));
    ARRAYD_RETURN_IF_ERROR(MarkCopied(*block));
    if (block->copied) uploads_.Add(charge, block->copied);
    return absl::OkStatus();
  }

  using KernelSet = std::vector<std::shared_ptr<const Kernel>>;

  const StreamServices services_;
  const Context& context_;
  Compiling& compiling_;  // Of the share, which the pacer keeps.
  const OwnedStream stream_;
  Timeline timeline_{services_.events, stream_.get()};
  Pacer pacer_;
  const std::atomic<bool>* interrupted_ = nullptr;
  UserKernelRunner user_kernels_{services_, *this, stream_.get(), timeline_, pacer_};

  KernelSet kernels_;  // Launched since the last set was closed.
  InFlight kernel_sets_{kKernelSetsInFlight};
  InFlight uploads_{kUploadBytesInFlight};
  KeptScratch kept_scratch_{context_, timeline_};
  ScratchSource* scratch_ = &kept_scratch_;

  // Each scalar result overwrites the last, until one is read and takes the block with it.
  std::shared_ptr<StagingPool::Block> mirror_;
  std::span<const std::byte> mirrored_;  // Where the result is on the device, until more is queued.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stream>> OpenStream(StreamServices services,
                                                   std::shared_ptr<Share> share) {
  ARRAYD_ASSIGN_OR_RETURN(OwnedStream stream, CreateStream(services.context));
  return std::make_unique<CudaStream>(services, std::move(stream), std::move(share));
}

}  // namespace arrayd::kernels::cuda
