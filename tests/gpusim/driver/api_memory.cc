// Allocation. No free call waits for pending work, as cuda.h only says that some may. Pools keep
// account of bytes like real ones but never hand out the same address twice.

#include <algorithm>
#include <cinttypes>

#include "tests/gpusim/counters.h"
#include "tests/gpusim/driver/driver.h"

namespace arrayd::gpusim {
namespace {

constexpr uint64_t kMaxPinnedBytes = uint64_t{1} << 36;

// Takes `size` bytes of the device, or of the pool if there is one, and gives them addresses.
uint64_t Allocate(Driver& driver, Device& device, uint64_t size,
                  const std::shared_ptr<Pool>& pool) {
  Require(size != 0, "the size is 0");
  driver.calls.Describe(Format("bytes=%" PRIu64, size));
  if (pool) {
    const uint64_t growth = size - std::min(size, pool->reserved - pool->used);
    driver.AskForMemory(device, growth);
    if (pool->max_size != 0 && pool->reserved + growth > pool->max_size) {
      throw Fault{CUDA_ERROR_OUT_OF_MEMORY};
    }
    device.held += growth;
    pool->used_high = std::max(pool->used_high, pool->used += size);
    pool->reserved_high = std::max(pool->reserved_high, pool->reserved += growth);
  } else {
    driver.Hold(device, size);
  }
  const uint64_t address = driver.memory.Reserve(device.ordinal, size);
  driver.owned[address] = {.device = device.ordinal, .size = size, .pool = pool};
  Count(&GpusimCounters::live_bytes, size);
  return address;
}

uint64_t AllocateInStream(Driver& driver, uint64_t size, CUmemoryPool handle,
                          const std::shared_ptr<Stream>& stream) {
  const std::shared_ptr<Pool> pool = driver.pools.Get(handle);
  if (size == 0) return 0;
  const uint64_t address = Allocate(driver, driver.devices[pool->device], size, pool);
  driver.Enqueue(stream, {[&memory = driver.memory, address] { memory.Commit(address); }});
  return address;
}

const Owned& FindOwned(Driver& driver, uint64_t address, Kind kind) {
  constexpr const char* kNames[] = {"device", "pinned", "registered"};
  const auto found = driver.owned.find(address);
  if (found == driver.owned.end() || found->second.kind != kind) {
    Fail(CUDA_ERROR_INVALID_VALUE, "0x%" PRIx64 " is not the start of a live %s allocation",
         address, kNames[static_cast<int>(kind)]);
  }
  return found->second;
}

void FreeNow(Driver& driver, uint64_t address, Kind kind) {
  driver.Current();
  if (address == 0) return;
  FindOwned(driver, address, kind);
  driver.Disown(address);
  driver.memory.Release(address);
}

Allocation FindAround(Driver& driver, uint64_t address, CUresult error) {
  Allocation allocation = driver.memory.Find(address, 1);
  if (allocation.size == 0) throw Fault{error};
  return allocation;
}

template <class T>
void Answer(void* data, T value) {
  NonNull(static_cast<T*>(data)) = value;
}

// For an address that the driver does not know, every answer is a null one.
void DescribePointer(Driver& driver, CUpointer_attribute attribute, uint64_t address, void* data) {
  const Allocation allocation = driver.memory.Find(address, 1);
  const bool is_known = allocation.size != 0;
  const bool is_pinned = is_known && allocation.device == kHost;
  const int device = is_pinned ? driver.owned.at(allocation.address).device : allocation.device;
  const CUmemorytype type = is_pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return Answer<CUcontext>(
          data, is_known && !allocation.is_mapping ? driver.devices[device].context : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return Answer<unsigned>(data, is_known ? static_cast<unsigned>(type) : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return Answer<CUdeviceptr>(data, is_known ? address : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return Answer<unsigned>(data, 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return Answer<int>(data, is_known ? device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return Answer<CUdeviceptr>(data, allocation.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return Answer<size_t>(data, allocation.size);
    default:
      Fail(CUDA_ERROR_NOT_SUPPORTED, "attribute %d is not simulated", attribute);
  }
}

int* ReusePolicy(Pool& pool, CUmemPool_attribute attribute) {
  const int index = attribute - CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES;
  return index >= 0 && index < std::ssize(pool.reuse_policies) ? &pool.reuse_policies[index]
                                                               : nullptr;
}

uint64_t& PoolFigure(Pool& pool, CUmemPool_attribute attribute) {
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      return pool.release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
      return pool.reserved;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
      return pool.reserved_high;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
      return pool.used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      return pool.used_high;
    default:
      Fail(CUDA_ERROR_INVALID_VALUE, "unknown attribute %d", attribute);
  }
}

}  // namespace

extern "C" {

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return Call([&](Driver& driver) {
    NonNull(free) = driver.settings.memory - driver.Current().held;
    NonNull(total) = driver.settings.memory;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return Call([&](Driver& driver) {
    CUdeviceptr& result = NonNull(address);
    result = Allocate(driver, driver.Current(), size, nullptr);
    driver.memory.Commit(result);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return Call([&](Driver& driver) { FreeNow(driver, address, Kind::kDevice); });
}

CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned flags) {
  return Call([&](Driver& driver) {
    const int device = driver.Current().ordinal;
    constexpr unsigned kKnownFlags =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    Require((flags & ~kKnownFlags) == 0, "unknown flags");
    NonNull(pointer) = nullptr;
    if (size == 0) return;
    if (size > kMaxPinnedBytes) throw Fault{CUDA_ERROR_OUT_OF_MEMORY};
    const uint64_t address = driver.memory.AllocatePinned(size);
    driver.owned[address] = {.device = device, .size = size, .kind = Kind::kPinned};
    Count(&GpusimCounters::live_pinned_bytes, size);
    *pointer = driver.memory.Find(address, size).data.get();
  });
}

CUresult cuMemAllocHost(void** pointer, size_t size) { return cuMemHostAlloc(pointer, size, 0); }

CUresult cuMemFreeHost(void* pointer) {
  return Call(
      [&](Driver& driver) { FreeNow(driver, reinterpret_cast<uint64_t>(pointer), Kind::kPinned); });
}

CUresult cuMemHostRegister(void* pointer, size_t size, unsigned flags) {
  return Call([&](Driver& driver) {
    const int device = driver.Current().ordinal;
    const auto address = reinterpret_cast<uint64_t>(pointer);
    if ((flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)) != 0) {
      throw Fault{CUDA_ERROR_NOT_SUPPORTED};
    }
    Require(address != 0 && size != 0 && !IsDeviceAddress(address), "not a range of host memory");
    driver.calls.Describe(Format("bytes=%zu", size));
    if (!driver.memory.Register(static_cast<std::byte*>(pointer), size)) {
      Fail(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "some of the range is pinned already");
    }
    driver.owned[address] = {.device = device, .size = size, .kind = Kind::kRegistered};
    Count(&GpusimCounters::live_pinned_bytes, size);
  });
}

CUresult cuMemHostUnregister(void* pointer) {
  return Call([&](Driver& driver) {
    FreeNow(driver, reinterpret_cast<uint64_t>(pointer), Kind::kRegistered);
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* pointer, unsigned flags) {
  return Call([&](Driver& driver) {
    driver.Current();
    Require(flags == 0, "the flags must be 0");
    const auto host = reinterpret_cast<uint64_t>(pointer);
    Require(FindAround(driver, host, CUDA_ERROR_INVALID_VALUE).device == kHost, "not pinned");
    NonNull(address) = host;
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  return Call([&](Driver& driver) {
    driver.Current();
    const Allocation allocation = FindAround(driver, address, CUDA_ERROR_NOT_FOUND);
    if (base != nullptr) *base = allocation.address;
    if (size != nullptr) *size = allocation.size;
  });
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  return Call([&](Driver& driver) {
    FindAround(driver, address, CUDA_ERROR_INVALID_VALUE);
    DescribePointer(driver, attribute, address, data);
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data,
                                CUdeviceptr address) {
  return Call([&](Driver& driver) {
    Require(attributes != nullptr && data != nullptr, "a pointer argument is null");
    for (unsigned i = 0; i < count; ++i) DescribePointer(driver, attributes[i], address, data[i]);
  });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool,
                                 CUstream stream) {
  return Call([&](Driver& driver) {
    CUdeviceptr& result = NonNull(address);
    result = AllocateInStream(driver, size, pool, driver.StreamOf(stream));
  });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream handle) {
  return Call([&](Driver& driver) {
    CUdeviceptr& result = NonNull(address);
    const std::shared_ptr<Stream> stream = driver.StreamOf(handle);
    result = AllocateInStream(driver, size, driver.devices[stream->device].current_pool, stream);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  return Call([&](Driver& driver) {
    const std::shared_ptr<Stream> stream = driver.StreamOf(handle);
    if (address == 0) return;
    const Owned allocation = FindOwned(driver, address, Kind::kDevice);
    if (allocation.pool) allocation.pool->being_freed += allocation.size;
    driver.Disown(address);
    driver.Enqueue(stream, {[&memory = driver.memory, address, allocation] {
                     // Fails if the free has overtaken the allocation.
                     memory.Access(address, allocation.size);
                     memory.Release(address);
                     if (allocation.pool) allocation.pool->being_freed -= allocation.size;
                   }});
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* handle, const CUmemPoolProps* properties) {
  return Call([&](Driver& driver) {
    CUmemoryPool& result = NonNull(handle);
    const CUmemPoolProps& wanted = NonNull(properties);
    Require(wanted.allocType == CU_MEM_ALLOCATION_TYPE_PINNED, "allocType must be PINNED");
    Require(std::ranges::count(wanted.reserved, 0) == std::ssize(wanted.reserved),
            "the reserved bytes must be 0");
    if (wanted.location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        wanted.handleTypes != CU_MEM_HANDLE_TYPE_NONE) {
      Fail(CUDA_ERROR_NOT_SUPPORTED, "only private pools of device memory are simulated");
    }
    auto pool = std::make_shared<Pool>();
    pool->device = driver.DeviceAt(wanted.location.id).ordinal;
    pool->max_size = wanted.maxSize;
    result = driver.pools.Add(std::move(pool));
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool handle) {
  return Call([&](Driver& driver) {
    const std::shared_ptr<Pool> pool = driver.pools.Get(handle);
    Device& device = driver.devices[pool->device];
    Require(handle != device.default_pool, "the default pool cannot be destroyed");
    if (device.current_pool == handle) device.current_pool = device.default_pool;
    pool->destroyed = true;
    driver.Trim(*pool, 0);
    driver.pools.Remove(handle);
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes_to_keep) {
  return Call([&](Driver& driver) { driver.Trim(*driver.pools.Get(pool), bytes_to_keep); });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  return Call([&](Driver& driver) {
    Pool& pool = *driver.pools.Get(handle);
    if (const int* policy = ReusePolicy(pool, attribute)) {
      NonNull(static_cast<int*>(value)) = *policy;
    } else {
      NonNull(static_cast<uint64_t*>(value)) = PoolFigure(pool, attribute);
    }
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  return Call([&](Driver& driver) {
    Pool& pool = *driver.pools.Get(handle);
    if (int* policy = ReusePolicy(pool, attribute)) {
      *policy = NonNull(static_cast<int*>(value));
      return;
    }
    const uint64_t number = NonNull(static_cast<uint64_t*>(value));
    uint64_t& figure = PoolFigure(pool, attribute);
    Require(&figure != &pool.used && &figure != &pool.reserved, "the attribute is read-only");
    Require(&figure == &pool.release_threshold || number == 0, "a watermark can only be set to 0");
    figure = number;
  });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return Call([&](Driver& driver) { NonNull(pool) = driver.DeviceAt(device).default_pool; });
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return Call([&](Driver& driver) { NonNull(pool) = driver.DeviceAt(device).current_pool; });
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  return Call([&](Driver& driver) {
    Require(driver.pools.Get(pool)->device == device, "the pool is of another device");
    driver.DeviceAt(device).current_pool = pool;
  });
}

}  // extern "C"
}  // namespace arrayd::gpusim
