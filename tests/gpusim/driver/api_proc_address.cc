#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstring>

#include "tests/gpusim/driver/driver.h"

namespace {

struct Entry {
  const char* name;
  // The first CUDA version whose function of this name has this signature.
  int since;
  void* function;
};

// The template argument has the compiler check each signature against cudaTypedefs.h.
template <class Pointer>
Entry MakeEntry(const char* name, int since, Pointer function) noexcept {
  return {name, since, reinterpret_cast<void*>(function)};
}

#define GPUSIM_ENTRY(name, version) MakeEntry<PFN_##name##_v##version>(#name, version, name)
// For a function that was revised without a change of signature.
#define GPUSIM_ENTRY_SINCE(name, version, since) \
  MakeEntry<PFN_##name##_v##version>(#name, since, name)
#define GPUSIM_REVISED_ENTRY(name, version, function) \
  MakeEntry<PFN_##name##_v##version>(#name, version, function)

// Revisions of one name are in ascending order.
const Entry kEntries[] = {
    GPUSIM_ENTRY(cuCtxEnablePeerAccess, 4000),
    GPUSIM_ENTRY(cuCtxGetCurrent, 4000),
    GPUSIM_ENTRY(cuCtxGetDevice, 2000),
    GPUSIM_REVISED_ENTRY(cuCtxGetDevice, 13000, cuCtxGetDevice_v2),
    GPUSIM_ENTRY(cuCtxGetStreamPriorityRange, 5050),
    GPUSIM_ENTRY_SINCE(cuCtxPopCurrent, 4000, 2000),
    GPUSIM_ENTRY_SINCE(cuCtxPushCurrent, 4000, 2000),
    GPUSIM_ENTRY(cuCtxSetCurrent, 4000),
    GPUSIM_ENTRY(cuCtxSynchronize, 2000),
    GPUSIM_REVISED_ENTRY(cuCtxSynchronize, 13000, cuCtxSynchronize_v2),
    GPUSIM_ENTRY(cuDeviceCanAccessPeer, 4000),
    GPUSIM_ENTRY(cuDeviceGet, 2000),
    GPUSIM_ENTRY(cuDeviceGetAttribute, 2000),
    GPUSIM_ENTRY(cuDeviceGetCount, 2000),
    GPUSIM_ENTRY(cuDeviceGetDefaultMemPool, 11020),
    GPUSIM_ENTRY(cuDeviceGetMemPool, 11020),
    GPUSIM_ENTRY(cuDeviceGetName, 2000),
    GPUSIM_ENTRY_SINCE(cuDeviceGetUuid, 11040, 9020),
    GPUSIM_ENTRY(cuDevicePrimaryCtxGetState, 7000),
    GPUSIM_ENTRY_SINCE(cuDevicePrimaryCtxRelease, 11000, 7000),
    GPUSIM_ENTRY_SINCE(cuDevicePrimaryCtxReset, 11000, 7000),
    GPUSIM_ENTRY(cuDevicePrimaryCtxRetain, 7000),
    GPUSIM_ENTRY_SINCE(cuDevicePrimaryCtxSetFlags, 11000, 7000),
    GPUSIM_ENTRY(cuDeviceSetMemPool, 11020),
    GPUSIM_ENTRY(cuDeviceTotalMem, 3020),
    GPUSIM_ENTRY(cuDriverGetVersion, 2020),
    GPUSIM_ENTRY(cuEventCreate, 2000),
    GPUSIM_ENTRY_SINCE(cuEventDestroy, 4000, 2000),
    GPUSIM_ENTRY_SINCE(cuEventElapsedTime, 12080, 2000),
    GPUSIM_ENTRY(cuEventQuery, 2000),
    GPUSIM_ENTRY(cuEventRecord, 2000),
    GPUSIM_ENTRY(cuEventSynchronize, 2000),
    GPUSIM_ENTRY(cuFuncGetAttribute, 2020),
    GPUSIM_ENTRY(cuFuncSetAttribute, 9000),
    GPUSIM_ENTRY(cuGetErrorName, 6000),
    GPUSIM_ENTRY(cuGetErrorString, 6000),
    GPUSIM_ENTRY(cuGetExportTable, 3000),
    GPUSIM_ENTRY(cuGetProcAddress, 12000),
    GPUSIM_ENTRY(cuInit, 2000),
    GPUSIM_ENTRY(cuLaunchHostFunc, 10000),
    GPUSIM_ENTRY(cuLaunchKernel, 4000),
    GPUSIM_ENTRY(cuMemAddressFree, 10020),
    GPUSIM_ENTRY(cuMemAddressReserve, 10020),
    GPUSIM_ENTRY(cuMemAlloc, 3020),
    GPUSIM_ENTRY(cuMemAllocAsync, 11020),
    GPUSIM_ENTRY(cuMemAllocFromPoolAsync, 11020),
    GPUSIM_ENTRY(cuMemAllocHost, 3020),
    GPUSIM_ENTRY(cuMemCreate, 10020),
    GPUSIM_ENTRY(cuMemExportToShareableHandle, 10020),
    GPUSIM_ENTRY(cuMemFree, 3020),
    GPUSIM_ENTRY(cuMemFreeAsync, 11020),
    GPUSIM_ENTRY(cuMemFreeHost, 2000),
    GPUSIM_ENTRY(cuMemGetAddressRange, 3020),
    GPUSIM_ENTRY(cuMemGetAllocationGranularity, 10020),
    GPUSIM_ENTRY(cuMemGetAllocationPropertiesFromHandle, 10020),
    GPUSIM_ENTRY(cuMemGetInfo, 3020),
    GPUSIM_ENTRY(cuMemHostAlloc, 2020),
    GPUSIM_ENTRY(cuMemHostGetDevicePointer, 3020),
    GPUSIM_ENTRY(cuMemHostRegister, 6050),
    GPUSIM_ENTRY(cuMemHostUnregister, 4000),
    GPUSIM_ENTRY(cuMemImportFromShareableHandle, 10020),
    GPUSIM_ENTRY(cuMemMap, 10020),
    GPUSIM_ENTRY(cuMemPoolCreate, 11020),
    GPUSIM_ENTRY(cuMemPoolDestroy, 11020),
    GPUSIM_ENTRY(cuMemPoolGetAttribute, 11020),
    GPUSIM_ENTRY(cuMemPoolSetAttribute, 11020),
    GPUSIM_ENTRY(cuMemPoolTrimTo, 11020),
    GPUSIM_ENTRY(cuMemRelease, 10020),
    GPUSIM_ENTRY(cuMemSetAccess, 10020),
    GPUSIM_ENTRY(cuMemUnmap, 10020),
    GPUSIM_ENTRY(cuMemcpy, 4000),
    GPUSIM_ENTRY(cuMemcpyAsync, 4000),
    GPUSIM_ENTRY(cuMemcpyDtoD, 3020),
    GPUSIM_ENTRY(cuMemcpyDtoDAsync, 3020),
    GPUSIM_ENTRY(cuMemcpyDtoH, 3020),
    GPUSIM_ENTRY(cuMemcpyDtoHAsync, 3020),
    GPUSIM_ENTRY(cuMemcpyHtoD, 3020),
    GPUSIM_ENTRY(cuMemcpyHtoDAsync, 3020),
    GPUSIM_ENTRY(cuMemcpyPeerAsync, 4000),
    GPUSIM_ENTRY(cuMemsetD16, 3020),
    GPUSIM_ENTRY(cuMemsetD16Async, 3020),
    GPUSIM_ENTRY(cuMemsetD32, 3020),
    GPUSIM_ENTRY(cuMemsetD32Async, 3020),
    GPUSIM_ENTRY(cuMemsetD8, 3020),
    GPUSIM_ENTRY(cuMemsetD8Async, 3020),
    GPUSIM_ENTRY(cuModuleGetFunction, 2000),
    GPUSIM_ENTRY(cuModuleGetGlobal, 3020),
    GPUSIM_ENTRY(cuModuleLoadData, 2000),
    GPUSIM_ENTRY(cuModuleLoadDataEx, 2010),
    GPUSIM_ENTRY(cuModuleUnload, 2000),
    GPUSIM_ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050),
    GPUSIM_ENTRY(cuOccupancyMaxPotentialBlockSize, 6050),
    GPUSIM_ENTRY(cuPointerGetAttribute, 4000),
    GPUSIM_ENTRY(cuPointerGetAttributes, 7000),
    GPUSIM_ENTRY(cuStreamAddCallback, 5000),
    GPUSIM_ENTRY(cuStreamCreate, 2000),
    GPUSIM_ENTRY(cuStreamCreateWithPriority, 5050),
    GPUSIM_ENTRY_SINCE(cuStreamDestroy, 4000, 2000),
    GPUSIM_ENTRY(cuStreamGetFlags, 5050),
    GPUSIM_ENTRY(cuStreamGetPriority, 5050),
    GPUSIM_ENTRY(cuStreamQuery, 2000),
    GPUSIM_ENTRY(cuStreamSynchronize, 2000),
    GPUSIM_ENTRY(cuStreamWaitEvent, 3020),
};

}  // namespace

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  if (name == nullptr || function == nullptr || version > arrayd::gpusim::DriverVersion()) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if ((flags & ~cuuint64_t{CU_GET_PROC_ADDRESS_LEGACY_STREAM}) != 0)
    return CUDA_ERROR_NOT_SUPPORTED;
  *function = nullptr;
  CUdriverProcAddressQueryResult outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  for (const Entry& entry : kEntries) {
    if (std::strcmp(entry.name, name) != 0) continue;
    if (entry.since <= version) *function = entry.function;
    outcome = *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS
                                   : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
  }
  if (status != nullptr) *status = outcome;
  return CUDA_SUCCESS;
}

// NVRTC asks any driver it finds for the private tables of its compile cache. It does without them
// when refused, but crashes if this function is missing.
CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  if (table != nullptr) *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}
