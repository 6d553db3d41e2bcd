#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/cuda/runtime/driver.h"

namespace arrayd::kernels::cuda {

struct Gpu {
  int ordinal = 0;
  std::string name;
  std::string uuid;      // As nvidia-smi prints it.
  int architecture = 0;  // 90 for compute capability 9.0.
  int multiprocessors = 0;
  size_t memory_bytes = 0;
  bool exports_memory = false;  // Through file descriptors.
};

// One GPU's primary context, through which every driver call goes. A thread that uses one must
// not make another context current by itself. Thread-safe.
class Context {
 public:
  static absl::StatusOr<std::unique_ptr<Context>> Open(int ordinal);
  ~Context();

  // By ordinal. Makes no context.
  static absl::StatusOr<std::vector<Gpu>> ListGpus();

  const Driver& driver() const { return driver_; }
  const Gpu& gpu() const { return gpu_; }
  CUcontext handle() const { return context_; }

  // Calls a driver function with the context current in this thread. `doing` completes "while ...".
  // After a fault that the context cannot recover from, only repeats that fault.
  template <class Function, class... Parameters>
  absl::Status Call(std::string_view doing, Function Driver::* function,
                    Parameters... parameters) const {
    if (faulted_.load(std::memory_order_acquire)) return fault_;
    return Check(doing, Invoke(function, parameters...));
  }

  // The same for destructors: the call is made even after a fault, and a failure is logged.
  template <class Function, class... Parameters>
  void Release(Function Driver::* function, Parameters... parameters) const noexcept {
    LogIfNew(Invoke(function, parameters...));
  }

  // For libraries that call the driver themselves. It is done even after a fault.
  absl::Status MakeCurrent() const { return Check("entering the context", Enter()); }

  // Whether the work before `event` has ended, or never will.
  bool HasEnded(CUevent event) const;

  absl::Status Health() const {
    return faulted_.load(std::memory_order_acquire) ? fault_ : absl::OkStatus();
  }

 private:
  Context(const Driver& driver, int ordinal);

  // Calls the driver only if this thread last entered another context.
  CUresult Enter() const;

  template <class Function, class... Parameters>
  CUresult Invoke(Function Driver::* function, Parameters... parameters) const {
    const CUresult entered = Enter();
    return entered != CUDA_SUCCESS ? entered : (driver_.*function)(parameters...);
  }

  absl::Status Inspect();
  absl::Status Start();
  absl::Status Check(std::string_view doing, CUresult result) const;
  void LogIfNew(CUresult result) const;

  const Driver driver_;
  const int ordinal_;
  const uint64_t serial_;  // Unlike the driver's handle, never used again.
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  Gpu gpu_;

  mutable std::once_flag fault_once_;
  mutable absl::Status fault_;  // Written once, before `faulted_`.
  mutable std::atomic<bool> faulted_ = false;
};

// The driver has one address space for the host and all devices.
inline CUdeviceptr DeviceAddress(const std::byte* data) { return std::bit_cast<CUdeviceptr>(data); }

template <auto kFunction>
struct Releaser {
  const Context* context = nullptr;
  template <class Handle>
  void operator()(Handle handle) const noexcept {
    context->Release(kFunction, handle);
  }
};

struct DeviceMemoryReleaser {
  const Context* context = nullptr;
  void operator()(std::byte* data) const noexcept {
    context->Release(&Driver::MemFree, DeviceAddress(data));
  }
};

using OwnedEvent = std::unique_ptr<CUevent_st, Releaser<&Driver::EventDestroy>>;
using OwnedModule = std::unique_ptr<CUmod_st, Releaser<&Driver::ModuleUnload>>;
using OwnedStream = std::unique_ptr<CUstream_st, Releaser<&Driver::StreamDestroy>>;
using PinnedMemory = std::unique_ptr<std::byte, Releaser<&Driver::MemFreeHost>>;
using DeviceMemory = std::unique_ptr<std::byte, DeviceMemoryReleaser>;

// Whether it is worth asking the driver for so much memory.
absl::Status CheckAllocation(const Context& context, int64_t bytes);
absl::StatusOr<DeviceMemory> AllocateOnDevice(const Context& context, int64_t bytes);

// A stream that is not ordered with the default one.
absl::StatusOr<OwnedStream> CreateStream(const Context& context);

}  // namespace arrayd::kernels::cuda
