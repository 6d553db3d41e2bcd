#include "kernels/cpu/cpu_device.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "kernels/cpu/fourier/tables.h"
#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/program/schedule.h"
#include "kernels/cpu/routines/blas.h"
#include "kernels/cpu/routines/float_product.h"
#include "kernels/cpu/runtime/bandwidth.h"
#include "kernels/cpu/runtime/cpu_immediate.h"
#include "kernels/cpu/runtime/cpu_stream.h"
#include "kernels/cpu/runtime/heap.h"
#include "kernels/cpu/runtime/machine.h"
#include "kernels/cpu/runtime/scratch.h"
#include "kernels/cpu/runtime/shared_memory.h"
#include "kernels/cpu/runtime/thread_pool.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr int kMaxThreads = 4096;
constexpr int64_t kHugePageBytes = 2 << 20;

// Equally aligned operands would compete for the same cache sets, so mappings begin at one of
// kColours offsets, which differ both within a small page and in the page.
constexpr int kColours = 16;
constexpr int64_t kColourBytes = 4096 + 5 * 256;

int64_t IntoHugePage(const std::byte* address) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) % kHugePageBytes);
}

// Memory that begins `offset` bytes into a huge page, or null.
std::byte* MapHugePages(int64_t bytes, int64_t offset) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t length = (offset + bytes + page - 1) / page * page;
  void* mapped = mmap(nullptr, length + kHugePageBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* first = static_cast<std::byte*>(mapped);
  const int64_t skipped = (kHugePageBytes - IntoHugePage(first)) % kHugePageBytes;
  if (skipped > 0) munmap(first, skipped);
  munmap(first + skipped + length, kHugePageBytes - skipped);
  // Where this fails, small pages serve.
  madvise(first + skipped, length, MADV_HUGEPAGE);
  return first + skipped + offset;
}

absl::Status OutOfMemory(int64_t bytes) {
  return model::Error(model::ErrorKind::kMemory,
                      fmt::format("cpu: out of memory allocating {} bytes", bytes));
}

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, absl::StatusOr<Blas> blas)
      : blas_(std::move(blas)), pool_(threads), usable_bytes_(UsableMemoryBytes()) {
    info_.name = "cpu";
    // With fewer points, a kernel's operands stay in the cache anyway. The bytes bound what a
    // thread needs beside the arrays.
    info_.bands = {.least_points = 1 << 16, .row_bytes = 1 << 20};
    info_.description = fmt::format("{}, {}, {} thread{}", ProcessorName(), SimdTargetName(),
                                    threads, threads == 1 ? "" : "s");
    // The rest is for clients on this machine, and for the daemon's own needs.
    info_.memory_bytes = usable_bytes_ / 4 * 3;
    info_.uuid = "CPU-" + BootId();
    info_.scales_products = FindFloatProductLoop(model::DType::kFloat64) != nullptr;
  }

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override {
    std::byte* data = nullptr;
    if (bytes < kHugePageBytes) {
      data = AllocateOnHeap(bytes);
    } else if (bytes <= usable_bytes_) {
      // Linux may grant more, and then kill the process that touches it.
      data = MapHugePages(bytes, mappings_++ % kColours * kColourBytes);
    }
    if (data != nullptr) return data;
    return OutOfMemory(bytes);
  }

  void Free(std::byte* data, int64_t bytes) override {
    if (bytes < kHugePageBytes) {
      FreeOnHeap(data, bytes);
    } else {
      const int64_t offset = IntoHugePage(data);
      munmap(data - offset, offset + bytes);
    }
  }

  absl::StatusOr<std::unique_ptr<SharedMemory>> AllocateShared(int64_t bytes) override {
    if (bytes > usable_bytes_) return OutOfMemory(bytes);
    return AllocateSealedFile(bytes);
  }

  absl::StatusOr<std::unique_ptr<Stream>> OpenStreamFor(std::shared_ptr<Share> share) override {
    if (share == nullptr) share = own_share_;
    return MakeStream(schedules_, pool_, blas_.ok() ? &*blas_ : nullptr, std::move(share));
  }

  std::shared_ptr<Immediate> OpenImmediate(Share& share,
                                           const std::atomic<bool>& cancelled) override {
    return MakeImmediate(pool_, blas_.ok() ? &*blas_ : nullptr, share, cancelled);
  }

  double Bandwidth() override {
    std::call_once(bandwidth_measured_, [this] {
      // Several times a cache, and well within what the daemon keeps for its own needs.
      const int64_t bytes = std::min<int64_t>(256 << 20, usable_bytes_ / 32);
      const absl::StatusOr<std::byte*> memory = Allocate(bytes);
      if (!memory.ok()) return;
      bandwidth_ = MeasureBandwidth(pool_, *own_share_, {*memory, static_cast<size_t>(bytes)});
      Free(*memory, bytes);
    });
    return bandwidth_;
  }

  void Trim() override {
    fourier::KeptTables().Clear();
    Scratch::Trim();
  }

  PlanCounts plans() const override { return fourier::KeptTables().counts(); }

  absl::Status Health() const override { return absl::OkStatus(); }

 private:
  DeviceInfo info_;
  ScheduleCache schedules_;
  absl::StatusOr<Blas> blas_;
  ThreadPool pool_;
  const std::shared_ptr<Share> own_share_ = std::make_shared<Share>(1);
  int64_t usable_bytes_;
  std::atomic<uint32_t> mappings_ = 0;
  std::once_flag bandwidth_measured_;
  double bandwidth_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> Open(const Options& options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    return model::Error(model::ErrorKind::kValue,
                        fmt::format("cpu: the number of threads must be from 0 to {}, not {}",
                                    kMaxThreads, options.threads));
  }
  LimitHeapArenas();
  absl::StatusOr<Blas> blas = Blas::Load(options.blas_library);
  if (!blas.ok()) {
    spdlog::warn("cpu: some matrix products will be slower without OpenBLAS: {}",
                 std::string(blas.status().message()));
  }
  return std::make_unique<CpuDevice>(options.threads > 0 ? options.threads : UsableCores(),
                                     std::move(blas));
}

}  // namespace arrayd::kernels::cpu
