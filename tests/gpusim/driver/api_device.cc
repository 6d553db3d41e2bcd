// Devices and their primary contexts.

#include <cstdio>
#include <cstring>

#include "tests/gpusim/device_limits.h"
#include "tests/gpusim/driver/driver.h"
#include "tests/gpusim/driver/module.h"

namespace arrayd::gpusim {
namespace {

constexpr struct {
  CUdevice_attribute attribute;
  int value;
} kFixedAttributes[] = {
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kMaxThreadsPerBlock},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, kMaxBlockDim[0]},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, kMaxBlockDim[1]},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, kMaxBlockDim[2]},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, kMaxGridDim[0]},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, kMaxGridDim[1]},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, kMaxGridDim[2]},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, kWarpSize},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, kMaxThreadsPerSm},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, kMaxBlocksPerSm},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, kRegistersPerSm},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, kRegistersPerSm},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, kSharedPerBlock},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kSharedPerBlockOptIn},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, kSharedPerSm},
    {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, kReservedSharedPerBlock},
    {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 64 << 10},
    {CU_DEVICE_ATTRIBUTE_MAX_PITCH, INT32_MAX},
    {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 2},
    {CU_DEVICE_ATTRIBUTE_GPU_OVERLAP, 1},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
};

int Attribute(const Settings& settings, CUdevice_attribute attribute, int ordinal) {
  Require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX, "unknown attribute");
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) return settings.sm_count;
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return settings.arch / 10;
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return settings.arch % 10;
  if (attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) return (settings.records ? 50 : 4) << 20;
  if (attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID) return 1 + settings.boards[ordinal];
  if (attribute == CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) {
    return settings.shares_memory ? 1 : 0;
  }
  for (const auto& fixed : kFixedAttributes) {
    if (fixed.attribute == attribute) return fixed.value;
  }
  // A feature that is not simulated, or a clock rate, which would mean nothing.
  return 0;
}

// Pools and their allocations belong to the device and outlive its context.
void DestroyResources(Driver& driver, int device) {
  for (const Mark& mark : driver.scheduler.Pending(device)) driver.scheduler.Wait(mark);
  driver.streams.RemoveIf([&](const Stream& stream) { return stream.device == device; });
  driver.events.RemoveIf([&](const Event& event) { return event.device == device; });
  driver.functions.RemoveIf([&](const Function& f) { return f.module->device() == device; });
  driver.modules.RemoveIf([&](const Module& module) { return module.device() == device; });
  for (auto next = driver.owned.begin(); next != driver.owned.end();) {
    const auto& [address, allocation] = *next++;
    if (allocation.device != device || allocation.pool) continue;
    driver.memory.Release(address);
    driver.Disown(address);
  }
}

Device& GivenOrCurrent(Driver& driver, CUcontext context) {
  return context != nullptr ? driver.DeviceOf(context) : driver.Current();
}

}  // namespace

extern "C" {

CUresult cuDriverGetVersion(int* version) {
  if (version == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *version = DriverVersion();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return Call([&](Driver& driver) { NonNull(count) = driver.settings.devices; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return Call([&](Driver& driver) { NonNull(device) = driver.DeviceAt(ordinal).ordinal; });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
  return Call([&](Driver& driver) {
    driver.DeviceAt(device);
    Require(name != nullptr && capacity > 0, "there is no room for the name");
    std::snprintf(name, capacity, "gpusim%s (a simulator, not a GPU)",
                  driver.settings.records ? " recording as an H100" : "");
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return Call([&](Driver& driver) {
    std::memcpy(NonNull(uuid).bytes, "gpusim-device-0", sizeof uuid->bytes);
    uuid->bytes[sizeof uuid->bytes - 1] =
        static_cast<char>(driver.settings.boards[driver.DeviceAt(device).ordinal]);
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return Call([&](Driver& driver) {
    driver.DeviceAt(device);
    NonNull(bytes) = driver.settings.memory;
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return Call([&](Driver& driver) {
    NonNull(value) = Attribute(driver.settings, attribute, driver.DeviceAt(device).ordinal);
  });
}

// Kernels cannot reach another device's memory; peer copies work regardless.
CUresult cuDeviceCanAccessPeer(int* can_access, CUdevice device, CUdevice peer) {
  return Call([&](Driver& driver) {
    driver.DeviceAt(device);
    driver.DeviceAt(peer);
    NonNull(can_access) = 0;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned /*flags*/) {
  return Call([&](Driver& driver) {
    driver.Current();
    driver.DeviceOf(peer);
    throw Fault{CUDA_ERROR_PEER_ACCESS_UNSUPPORTED};
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice ordinal) {
  return Call([&](Driver& driver) {
    Device& device = driver.DeviceAt(ordinal);
    driver.CheckHealth(ordinal);
    NonNull(context) = device.context;
    ++device.retains;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal) {
  return Call([&](Driver& driver) {
    Device& device = driver.DeviceAt(ordinal);
    if (device.retains == 0) Fail(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    // Draining releases the mutex, and another thread may retain the context meanwhile.
    if (device.retains == 1) {
      for (const Mark& mark : driver.scheduler.Pending(ordinal)) driver.scheduler.Wait(mark);
    }
    if (--device.retains == 0) DestroyResources(driver, ordinal);
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice ordinal) {
  return Call([&](Driver& driver) { DestroyResources(driver, driver.DeviceAt(ordinal).ordinal); });
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice ordinal, unsigned flags) {
  return Call([&](Driver& driver) {
    Require((flags & ~CU_CTX_FLAGS_MASK) == 0, "unknown flags");
    driver.DeviceAt(ordinal).flags = flags;
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned* flags, int* active) {
  return Call([&](Driver& driver) {
    NonNull(flags) = driver.DeviceAt(ordinal).flags;
    NonNull(active) = driver.DeviceAt(ordinal).retains > 0;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return Call([&](Driver& driver) {
    if (context != nullptr) driver.DeviceOf(context);
    ContextStack& stack = ContextStack::OfThisThread();
    if (stack.size > 0) --stack.size;
    if (context != nullptr) stack.contexts[stack.size++] = context;
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return Call([&](Driver&) { NonNull(context) = ContextStack::OfThisThread().top(); });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return Call([&](Driver& driver) {
    driver.DeviceOf(context);
    ContextStack& stack = ContextStack::OfThisThread();
    Require(stack.size < std::ssize(stack.contexts), "too many contexts were pushed");
    stack.contexts[stack.size++] = context;
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return Call([&](Driver&) {
    ContextStack& stack = ContextStack::OfThisThread();
    if (stack.size == 0) Fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    if (context != nullptr) *context = stack.top();
    --stack.size;
  });
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return Call([&](Driver& driver) { NonNull(device) = GivenOrCurrent(driver, context).ordinal; });
}

CUresult cuCtxGetDevice(CUdevice* device) { return cuCtxGetDevice_v2(device, nullptr); }

CUresult cuCtxSynchronize_v2(CUcontext context) {
  return Call([&](Driver& driver) {
    const int device = GivenOrCurrent(driver, context).ordinal;
    driver.Synchronize(device, driver.scheduler.Pending(device));
  });
}

CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }

}  // extern "C"
}  // namespace arrayd::gpusim
