#include "kernels/cuda/cuda_device.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "kernels/cuda/bands/band_plan.h"
#include "kernels/cuda/runtime/pinned_ranges.h"
#include "kernels/cuda/runtime/shared_memory.h"
#include "kernels/cuda/runtime/stream.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

constexpr int64_t kPageBytes = 2 << 20;

// Leaves room for kernels' code, their local memory and cuBLAS's handles.
int64_t SensibleShare(int64_t free_bytes) {
  return free_bytes - std::min(free_bytes / 16, int64_t{1} << 30);
}

DeviceInfo InfoOf(const Gpu& gpu, std::string_view more_description = "") {
  return {
      .name = fmt::format("cuda:{}", gpu.ordinal),
      .description = fmt::format("{} ({} multiprocessors, {} MiB{})", gpu.name, gpu.multiprocessors,
                                 gpu.memory_bytes >> 20, more_description),
      .memory_bytes = static_cast<int64_t>(gpu.memory_bytes),
      .uuid = gpu.uuid,
      .bands = kBandLimits,
      .page_bytes = kPageBytes,
  };
}

LaunchLimits LimitsOf(const Gpu& gpu, const Options& options) {
  LaunchLimits limits = LimitsFor(gpu.multiprocessors, options.scratch_bytes);
  limits.slice_cost =
      gpu.multiprocessors * std::chrono::duration<int64_t, std::pico>(options.slice_time).count();
  return limits;
}

class CudaDevice final : public Peer {
 public:
  CudaDevice(std::unique_ptr<Context> context, Compiler compiler, DeviceInfo info,
             const Options& options)
      : context_(std::move(context)),
        info_(std::move(info)),
        limits_(LimitsOf(context_->gpu(), options)),
        mirror_scalars_(options.mirror_scalars),
        events_(*context_, options.poll_time),
        rings_(*context_, options.pinned_ring_bytes),
        staging_(*context_, options.pinned_bytes),
        kernels_(*context_, std::move(compiler), options),
        blas_(*context_, options.use_cublas),
        gate_(limits_.slice_cost, options.slice_time) {}

  const DeviceInfo& info() const override { return info_; }
  const Context& context() const override { return *context_; }

  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override {
    ARRAYD_ASSIGN_OR_RETURN(DeviceMemory memory, AllocateOnDevice(*context_, bytes));
    return memory.release();
  }

  void Free(std::byte* data, int64_t /*bytes*/) override {
    DeviceMemoryReleaser{context_.get()}(data);
  }

  absl::StatusOr<std::unique_ptr<SharedMemory>> AllocateShared(int64_t bytes) override {
    return AllocateExportable(*context_, events_, bytes);
  }

  absl::StatusOr<std::unique_ptr<Stream>> OpenStreamFor(std::shared_ptr<Share> share) override {
    if (share == nullptr) share = own_share_;
    return cuda::OpenStream({*context_, events_, staging_, kernels_, gate_, blas_, solver_, fft_,
                             limits_, mirror_scalars_},
                            std::move(share));
  }

  void SettleShares() override { gate_.Settle(); }

  bool Pin(std::span<std::byte> memory, const std::shared_ptr<const void>& owner) override {
    return rings_.Pin(memory, owner);
  }

  // The driver's peak: two transfers in each cycle of the memory's clock.
  double Bandwidth() override {
    CUdevice device = 0;
    int kilohertz = 0;
    int bits = 0;
    const auto ask = [&](auto function, auto... parameters) {
      return context_->Call("asking for the bandwidth", function, parameters...).ok();
    };
    const bool is_known = ask(&Driver::DeviceGet, &device, context_->gpu().ordinal) &&
                          ask(&Driver::DeviceGetAttribute, &kilohertz,
                              CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, device) &&
                          ask(&Driver::DeviceGetAttribute, &bits,
                              CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, device);
    return is_known ? 2 * 1e3 * kilohertz * bits / 8 : 0;
  }

  void Trim() override { rings_.Trim(); }
  PlanCounts plans() const override { return fft_.counts(); }

  absl::Status Health() const override { return context_->Health(); }

 private:
  // Each of these is used by those after it.
  const std::unique_ptr<Context> context_;
  const DeviceInfo info_;
  const LaunchLimits limits_;
  const bool mirror_scalars_;
  EventPool events_;
  PinnedRanges rings_;
  StagingPool staging_;
  KernelLibrary kernels_;
  Blas blas_;
  Solver solver_{*context_};
  Fft fft_{*context_};
  Gate gate_;
  const std::shared_ptr<Share> own_share_ = std::make_shared<Share>(1);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> Open(const Options& options) {
  ARRAYD_ASSIGN_OR_RETURN(std::unique_ptr<Context> context, Context::Open(options.ordinal));
  const Gpu& gpu = context->gpu();
  ARRAYD_ASSIGN_OR_RETURN(Compiler compiler,
                          Compiler::Load(context->driver().major_version, gpu.architecture));
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  ARRAYD_RETURN_IF_ERROR(
      context->Call("opening the device", &Driver::MemGetInfo, &free_bytes, &total_bytes));

  DeviceInfo info = InfoOf(gpu, ", " + compiler.description());
  info.memory_bytes = SensibleShare(static_cast<int64_t>(free_bytes));
  return std::make_unique<CudaDevice>(std::move(context), std::move(compiler), std::move(info),
                                      options);
}

absl::StatusOr<std::vector<DeviceInfo>> List() {
  ARRAYD_ASSIGN_OR_RETURN(const std::vector<Gpu> gpus, Context::ListGpus());
  std::vector<DeviceInfo> infos;
  infos.reserve(gpus.size());
  for (const Gpu& gpu : gpus) infos.push_back(InfoOf(gpu));
  return infos;
}

}  // namespace arrayd::kernels::cuda
