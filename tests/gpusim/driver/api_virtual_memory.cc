// The virtual memory API. An allocation is a memfd, so that processes over the stand-in share it.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "proto/model/descriptor.h"
#include "tests/gpusim/counters.h"
#include "tests/gpusim/driver/driver.h"
#include "tests/gpusim/garbage.h"

namespace arrayd::gpusim {

struct PhysicalMemory {
  int device = 0;
  uint64_t size = 0;
  std::shared_ptr<std::byte> data;
  // Valid if it may be exported.
  model::Descriptor file;
  bool is_imported = false;
  // Its handle and its mappings in this process.
  int references = 1;
};

namespace {

constexpr uint64_t kGranularity = 2 << 20;
constexpr uint64_t kMagic = 0x6d69'7375'7067;

// Follows the bytes in the file.
struct Trailer {
  uint64_t magic = 0;
  int64_t board = 0;
};

uint64_t HostPageBytes() { return sysconf(_SC_PAGESIZE); }

void RequireOfSystem(bool granted) {
  if (!granted) throw Fault{CUDA_ERROR_OPERATING_SYSTEM};
}

std::shared_ptr<std::byte> MapFile(int file, uint64_t size) {
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  RequireOfSystem(data != MAP_FAILED);
  return {static_cast<std::byte*>(data), [size](std::byte* bytes) { munmap(bytes, size); }};
}

Device& DeviceAt(Driver& driver, const CUmemLocation& location) {
  if (location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
    Fail(CUDA_ERROR_NOT_SUPPORTED, "only locations on a device are simulated");
  }
  return driver.DeviceAt(location.id);
}

void RequireDescriptorType(const Driver& driver, CUmemAllocationHandleType type) {
  if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || !driver.settings.shares_memory) {
    Fail(CUDA_ERROR_NOT_SUPPORTED, "the device does not support handles of type %d", type);
  }
}

Device& CheckProperties(Driver& driver, const CUmemAllocationProp& properties) {
  Require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED, "the type must be PINNED");
  Require(properties.win32HandleMetaData == nullptr, "win32HandleMetaData must be null");
  if (properties.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE) {
    RequireDescriptorType(driver, properties.requestedHandleTypes);
  }
  return DeviceAt(driver, properties.location);
}

CUmemGenericAllocationHandle AddHandle(Driver& driver, PhysicalMemory memory) {
  return std::bit_cast<CUmemGenericAllocationHandle>(
      driver.physical.Add(std::make_shared<PhysicalMemory>(std::move(memory))));
}

std::shared_ptr<PhysicalMemory> MemoryOf(Driver& driver, CUmemGenericAllocationHandle handle) {
  return driver.physical.Get(std::bit_cast<void*>(handle));
}

// Only its creator accounts for an allocation, for each process has devices of its own.
void DropReference(Driver& driver, PhysicalMemory& memory) {
  if (--memory.references > 0 || memory.is_imported) return;
  driver.devices[memory.device].held -= memory.size;
  Count(&GpusimCounters::live_bytes, -static_cast<int64_t>(memory.size));
}

bool IsReserved(const Driver& driver, uint64_t address, uint64_t size) {
  const auto above = driver.reservations.upper_bound(address);
  return above != driver.reservations.begin() && std::prev(above)->second.Holds(address, size);
}

bool HasMappings(const Driver& driver, uint64_t address, uint64_t size) {
  const auto above = driver.mappings.lower_bound(address + size);
  if (above == driver.mappings.begin()) return false;
  const auto& [start, mapping] = *std::prev(above);
  return start + mapping->size > address;
}

// The starts of the mappings that make up exactly this range.
std::vector<uint64_t> WholeMappings(const Driver& driver, uint64_t address, uint64_t size) {
  Require(size != 0, "the size is 0");
  std::vector<uint64_t> starts;
  for (uint64_t done = 0; done < size;) {
    const auto found = driver.mappings.find(address + done);
    Require(found != driver.mappings.end() && found->second->size <= size - done,
            "the range is not made of whole mappings");
    starts.push_back(found->first);
    done += found->second->size;
  }
  return starts;
}

}  // namespace

extern "C" {

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags option) {
  return Call([&](Driver& driver) {
    CheckProperties(driver, NonNull(properties));
    Require(option == CU_MEM_ALLOC_GRANULARITY_MINIMUM ||
                option == CU_MEM_ALLOC_GRANULARITY_RECOMMENDED,
            "unknown option");
    NonNull(granularity) = kGranularity;
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return Call([&](Driver& driver) {
    CUmemGenericAllocationHandle& result = NonNull(handle);
    Device& device = CheckProperties(driver, NonNull(properties));
    Require(flags == 0, "the flags must be 0");
    Require(size != 0 && size % kGranularity == 0, "the size is not a multiple of the granularity");
    driver.CheckHealth(device.ordinal);
    driver.AskForMemory(device, size);

    model::Descriptor file(memfd_create("gpusim allocation", MFD_CLOEXEC));
    const Trailer trailer = {kMagic, driver.settings.boards[device.ordinal]};
    if (!file.valid() || pwrite(file.get(), &trailer, sizeof trailer, size) != sizeof trailer) {
      throw Fault{CUDA_ERROR_OUT_OF_MEMORY};
    }
    PhysicalMemory memory = {device.ordinal, size, MapFile(file.get(), size)};
    if (!driver.settings.records) FillWithGarbage(memory.data.get(), size);
    if (properties->requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE) memory.file = std::move(file);
    device.held += size;
    Count(&GpusimCounters::live_bytes, size);
    result = AddHandle(driver, std::move(memory));
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return Call([&](Driver& driver) {
    DropReference(driver, *MemoryOf(driver, handle));
    driver.physical.Remove(std::bit_cast<void*>(handle));
  });
}

CUresult cuMemExportToShareableHandle(void* descriptor, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  return Call([&](Driver& driver) {
    int& result = NonNull(static_cast<int*>(descriptor));
    RequireDescriptorType(driver, type);
    Require(flags == 0, "the flags must be 0");
    const std::shared_ptr<PhysicalMemory> memory = MemoryOf(driver, handle);
    Require(memory->file.valid(), "the allocation was not created with this type of handle");
    // cuda.h does not promise that it closes on exec.
    const int copy = dup(memory->file.get());
    RequireOfSystem(copy >= 0);
    result = copy;
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* descriptor,
                                        CUmemAllocationHandleType type) {
  return Call([&](Driver& driver) {
    CUmemGenericAllocationHandle& result = NonNull(handle);
    RequireDescriptorType(driver, type);
    const auto number = std::bit_cast<intptr_t>(descriptor);
    Require(number >= 0 && number <= INT32_MAX, "the handle is the descriptor, not its address");
    const int file = static_cast<int>(number);
    struct stat status = {};
    const uint64_t size =
        fstat(file, &status) == 0 ? status.st_size / kGranularity * kGranularity : 0;
    Trailer trailer;
    Require(size != 0 && pread(file, &trailer, sizeof trailer, size) == sizeof trailer &&
                trailer.magic == kMagic,
            "the descriptor is not of an exported allocation");
    const std::vector<int>& boards = driver.settings.boards;
    const auto found = std::ranges::find(boards, trailer.board);
    if (found == boards.end()) {
      Fail(CUDA_ERROR_NOT_SUPPORTED, "the allocation is on a device that this process cannot see");
    }
    result = AddHandle(driver, {.device = static_cast<int>(found - boards.begin()),
                                .size = size,
                                .data = MapFile(file, size),
                                .is_imported = true});
  });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties,
                                                CUmemGenericAllocationHandle handle) {
  return Call([&](Driver& driver) {
    const std::shared_ptr<PhysicalMemory> memory = MemoryOf(driver, handle);
    NonNull(properties) = {};
    properties->type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties->location = {CU_MEM_LOCATION_TYPE_DEVICE, memory->device};
    if (memory->file.valid() || memory->is_imported) {
      properties->requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    }
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
  return Call([&](Driver& driver) {
    CUdeviceptr& result = NonNull(address);
    Require(flags == 0, "the flags must be 0");
    Require(size != 0 && size % HostPageBytes() == 0 && hint % HostPageBytes() == 0,
            "the size or the address is not a multiple of the host's page size");
    Require(alignment == 0 || std::has_single_bit(alignment),
            "the alignment is not a power of two");
    result = driver.memory.ReserveRange(size, std::max<uint64_t>(alignment, kGranularity));
    driver.reservations[result] = {result, size};
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  return Call([&](Driver& driver) {
    const auto found = driver.reservations.find(address);
    Require(found != driver.reservations.end() && found->second.size == size,
            "the address and the size are not those of a reservation");
    Require(!HasMappings(driver, address, size), "the range is still mapped");
    driver.reservations.erase(found);
  });
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  return Call([&](Driver& driver) {
    const std::shared_ptr<PhysicalMemory> memory = MemoryOf(driver, handle);
    Require(offset == 0 && flags == 0, "the offset and the flags must be 0");
    // cuda.h allows less, which drivers refuse.
    Require(size == memory->size, "the size is not that of the allocation");
    Require(address % kGranularity == 0, "the address is not a multiple of the granularity");
    Require(IsReserved(driver, address, size), "the range is not reserved");
    Require(!HasMappings(driver, address, size), "the range is already mapped");
    driver.memory.Map(address, size, memory->device);
    driver.mappings[address] = memory;
    ++memory->references;
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* accesses,
                        size_t count) {
  return Call([&](Driver& driver) {
    Require(accesses != nullptr && count != 0, "no access is described");
    for (const uint64_t start : WholeMappings(driver, address, size)) {
      const PhysicalMemory& memory = *driver.mappings.at(start);
      for (size_t i = 0; i < count; ++i) {
        if (DeviceAt(driver, accesses[i].location).ordinal != memory.device) {
          Fail(CUDA_ERROR_INVALID_DEVICE, "only device %d can reach this memory", memory.device);
        }
        const bool allowed = accesses[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        if (!allowed && accesses[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) {
          Fail(CUDA_ERROR_NOT_SUPPORTED, "only full access and none are simulated");
        }
        driver.memory.Back(start, allowed ? memory.data : nullptr);
      }
    }
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return Call([&](Driver& driver) {
    for (const uint64_t start : WholeMappings(driver, address, size)) {
      driver.memory.Release(start);
      DropReference(driver, *driver.mappings.extract(start).mapped());
    }
  });
}

}  // extern "C"
}  // namespace arrayd::gpusim
