#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// The little of the CUDA driver that a client needs. It is declared here and loaded on first use,
// so that the client builds and runs without CUDA.
namespace arrayd::client::cuda {

using Result = int;
using Address = unsigned long long;
using Allocation = unsigned long long;

struct Uuid {
  unsigned char bytes[16];
};

// CUmemAccessDesc.
struct AccessGrant {
  int location_type;
  int location_id;
  int flags;
};

inline constexpr int kPosixDescriptor = 1;          // CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
inline constexpr int kDeviceLocation = 1;           // CU_MEM_LOCATION_TYPE_DEVICE
inline constexpr int kReadWrite = 3;                // CU_MEM_ACCESS_FLAGS_PROT_READWRITE
inline constexpr int kPointerOrdinal = 9;           // CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
inline constexpr unsigned kEventWithoutTiming = 2;  // CU_EVENT_DISABLE_TIMING

// Each is the symbol of the revision whose signature this is. Contexts, streams and events are
// void*.
#define ARRAYD_CLIENT_CUDA_FUNCTIONS(X)                                         \
  X(cuInit, unsigned)                                                           \
  X(cuGetErrorName, Result, const char**)                                       \
  X(cuDeviceGetCount, int*)                                                     \
  X(cuDeviceGet, int*, int)                                                     \
  X(cuDeviceGetUuid_v2, Uuid*, int)                                             \
  X(cuDevicePrimaryCtxRetain, void**, int)                                      \
  X(cuCtxPushCurrent_v2, void*)                                                 \
  X(cuCtxPopCurrent_v2, void**)                                                 \
  X(cuCtxSynchronize)                                                           \
  X(cuStreamSynchronize, void*)                                                 \
  X(cuEventCreate, void**, unsigned)                                            \
  X(cuEventSynchronize, void*)                                                  \
  X(cuEventDestroy_v2, void*)                                                   \
  X(cuMemcpyDtoH_v2, void*, Address, size_t)                                    \
  X(cuMemcpyHtoD_v2, Address, const void*, size_t)                              \
  X(cuMemcpyDtoD_v2, Address, Address, size_t)                                  \
  X(cuPointerGetAttribute, void*, int, Address)                                 \
  X(cuMemImportFromShareableHandle, Allocation*, void*, int)                    \
  X(cuMemRelease, Allocation)                                                   \
  X(cuMemAddressReserve, Address*, size_t, size_t, Address, unsigned long long) \
  X(cuMemAddressFree, Address, size_t)                                          \
  X(cuMemMap, Address, size_t, size_t, Allocation, unsigned long long)          \
  X(cuMemUnmap, Address, size_t)                                                \
  X(cuMemSetAccess, Address, size_t, const AccessGrant*, size_t)

struct Driver {
#define ARRAYD_DECLARE(name, ...) Result (*name)(__VA_ARGS__) = nullptr;
  ARRAYD_CLIENT_CUDA_FUNCTIONS(ARRAYD_DECLARE)
#undef ARRAYD_DECLARE
};

// This process's ordinal for a GPU. The error, of kind `unsupported`, says why there is none.
absl::StatusOr<int> FindGpu(std::string_view uuid);
absl::StatusOr<std::string> UuidOf(int ordinal);

// Throws if there is no driver.
const Driver& DriverFor(std::string_view caller);

// Throws unless the driver's `function` succeeded.
void Require(std::string_view caller, std::string_view function, Result result);

inline Address AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// While it lives, a GPU's primary context is this thread's current one.
class Context {
 public:
  Context(std::string_view caller, int ordinal);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Driver* operator->() const { return driver_; }

 private:
  const Driver* driver_;
};

// For destructors: calls `release` with a Context, unless this is a forked child, which must not
// touch CUDA, or the driver has shut down. In both cases there is nothing left to release.
void ReleaseOn(int ordinal, const auto& release) noexcept {
  try {
    release(Context("release", ordinal));
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace arrayd::client::cuda
