#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>

#include "absl/status/statusor.h"

namespace arrayd::kernels::cuda {

// Each function by its name without "cu", and the version that introduced the signature we call. A
// driver asked for a later version may return a function with other parameters.
#define ARRAYD_DRIVER_FUNCTIONS(X)                   \
  X(CtxSetCurrent, 4000)                             \
  X(DeviceGet, 2000)                                 \
  X(DeviceGetAttribute, 2000)                        \
  X(DeviceGetCount, 2000)                            \
  X(DeviceGetName, 2000)                             \
  X(DeviceGetUuid, 11040)                            \
  X(DevicePrimaryCtxRelease, 11000)                  \
  X(DevicePrimaryCtxRetain, 7000)                    \
  X(DeviceTotalMem, 3020)                            \
  X(DriverGetVersion, 2020)                          \
  X(EventCreate, 2000)                               \
  X(EventDestroy, 4000)                              \
  X(EventElapsedTime, 2000)                          \
  X(EventQuery, 2000)                                \
  X(EventRecord, 2000)                               \
  X(EventSynchronize, 2000)                          \
  X(FuncGetAttribute, 2020)                          \
  X(GetErrorName, 6000)                              \
  X(GetErrorString, 6000)                            \
  X(Init, 2000)                                      \
  X(LaunchKernel, 4000)                              \
  X(MemAddressFree, 10020)                           \
  X(MemAddressReserve, 10020)                        \
  X(MemAlloc, 3020)                                  \
  X(MemCreate, 10020)                                \
  X(MemExportToShareableHandle, 10020)               \
  X(MemFree, 3020)                                   \
  X(MemFreeHost, 2000)                               \
  X(MemGetAllocationGranularity, 10020)              \
  X(MemGetInfo, 3020)                                \
  X(MemHostAlloc, 2020)                              \
  X(MemHostRegister, 6050)                           \
  X(MemHostUnregister, 4000)                         \
  X(MemMap, 10020)                                   \
  X(MemRelease, 10020)                               \
  X(MemSetAccess, 10020)                             \
  X(MemUnmap, 10020)                                 \
  X(MemcpyDtoDAsync, 3020)                           \
  X(MemcpyDtoHAsync, 3020)                           \
  X(MemcpyHtoDAsync, 3020)                           \
  X(MemcpyPeerAsync, 4000)                           \
  X(MemsetD8Async, 3020)                             \
  X(ModuleGetFunction, 2000)                         \
  X(ModuleLoadData, 2000)                            \
  X(ModuleUnload, 2000)                              \
  X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050) \
  X(StreamCreate, 2000)                              \
  X(StreamDestroy, 4000)                             \
  X(StreamSynchronize, 2000)                         \
  X(StreamWaitEvent, 3020)

struct Driver {
#define ARRAYD_DRIVER_MEMBER(name, version) PFN_cu##name##_v##version name = nullptr;
  ARRAYD_DRIVER_FUNCTIONS(ARRAYD_DRIVER_MEMBER)
#undef ARRAYD_DRIVER_MEMBER

  int major_version = 0;  // Of the newest CUDA that the driver runs.

  // "CUDA_ERROR_ILLEGAL_ADDRESS (700): an illegal memory access was encountered".
  std::string Describe(CUresult result) const;
};

// Loads and initialises libcuda.so.1, which then stays loaded.
absl::StatusOr<Driver> LoadDriver();

}  // namespace arrayd::kernels::cuda
