#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <thread>

#include "proto/model/descriptor.h"
#include "tests/gpusim/garbage.h"
#include "tests/gpusim/selftest/simulator_fixture.h"

namespace arrayd::gpusim {
namespace {

using Handle = CUmemGenericAllocationHandle;

constexpr size_t kPage = 2 << 20;
constexpr CUmemAllocationHandleType kByDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
constexpr char kStoreSeven[] = "KERNEL(int* out) { *out = 7; }";

class VirtualMemory : public SimulatorTest {
 protected:
  static CUresult TryToCreate(Handle& handle, size_t size, int device = 0,
                              CUmemAllocationHandleType type = kByDescriptor) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.requestedHandleTypes = type;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    return cuMemCreate(&handle, size, &properties, 0);
  }

  static Handle Create(int device = 0, CUmemAllocationHandleType type = kByDescriptor) {
    Handle handle = 0;
    Ok(TryToCreate(handle, kPage, device, type));
    return handle;
  }

  static CUdeviceptr Map(Handle handle) {
    CUdeviceptr address = 0;
    Ok(cuMemAddressReserve(&address, kPage, 0, 0, 0));
    Ok(cuMemMap(address, kPage, 0, handle, 0));
    return address;
  }

  static CUresult Grant(CUdeviceptr address, int device) {
    const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return cuMemSetAccess(address, kPage, &access, 1);
  }

  static CUdeviceptr MapForUse(Handle handle, int device = 0) {
    const CUdeviceptr address = Map(handle);
    Ok(Grant(address, device));
    return address;
  }

  static model::Descriptor Export(Handle handle) {
    int number = -1;
    Ok(cuMemExportToShareableHandle(&number, handle, kByDescriptor, 0));
    return model::Descriptor(number);
  }

  static CUresult Import(Handle& handle, const model::Descriptor& file) {
    return cuMemImportFromShareableHandle(&handle, std::bit_cast<void*>(intptr_t{file.get()}),
                                          kByDescriptor);
  }

  static std::string UuidOf(int ordinal) {
    CUuuid uuid{};
    Ok(cuDeviceGetUuid(&uuid, ordinal));
    return {uuid.bytes, sizeof uuid.bytes};
  }
};

TEST_F(VirtualMemory, StartsAsGarbageAndIsSharedWithAnImporter) {
  const Handle created = Create();
  const CUdeviceptr original = MapForUse(created);
  Handle imported = 0;
  Ok(Import(imported, Export(created)));
  const CUdeviceptr alias = MapForUse(imported);
  EXPECT_EQ(Download<uint64_t>(original + kPage - 8, 1)[0], kGarbage);

  Ok(Execute(Kernel(kStoreSeven), {}, alias));

  EXPECT_EQ(Download<int>(original, 1)[0], 7);
  EXPECT_EQ(Counters().live_bytes, kPage);
}

TEST_F(VirtualMemory, OutlivesItsProcessAndIsFoundUnderAnotherOrdinal) {
  Restart({{"GPUSIM_DEVICES", "3"}});
  UseDevice(2);
  const std::string uuid = UuidOf(2);
  const Handle created = Create(2);
  Ok(Execute(Kernel(kStoreSeven), {}, MapForUse(created, 2)));
  const model::Descriptor file = Export(created);
  Handle imported = 0;

  Restart({{"GPUSIM_DEVICES", "3"}, {"CUDA_VISIBLE_DEVICES", "1,9,2"}});
  EXPECT_TRUE(Faulted(Import(imported, file), CUDA_ERROR_NOT_SUPPORTED, {"cannot see"}));

  Restart({{"GPUSIM_DEVICES", "3"}, {"CUDA_VISIBLE_DEVICES", "2,0"}});
  Ok(Import(imported, file));
  EXPECT_EQ(UuidOf(0), uuid);
  EXPECT_NE(UuidOf(1), uuid);
  EXPECT_EQ(Download<int>(MapForUse(imported), 1)[0], 7);
  EXPECT_EQ(Initialize({{"CUDA_VISIBLE_DEVICES", ""}}), CUDA_ERROR_NO_DEVICE);
}

TEST_F(VirtualMemory, LivesUntilItsLastHandleAndMappingGo) {
  Restart({{"GPUSIM_MEMORY", "3MiB"}});
  const Handle handle = Create();
  const CUdeviceptr address = MapForUse(handle);
  Handle second = 0;

  Ok(cuMemRelease(handle));
  EXPECT_EQ(Execute(Kernel(kStoreSeven), {}, address), CUDA_SUCCESS);
  EXPECT_EQ(TryToCreate(second, kPage), CUDA_ERROR_OUT_OF_MEMORY);

  Ok(cuMemUnmap(address, kPage));
  EXPECT_EQ(Counters().live_bytes, 0U);
  EXPECT_EQ(TryToCreate(second, kPage), CUDA_SUCCESS);
}

TEST_F(VirtualMemory, FaultsBeforeAccessIsSetAfterUnmappingAndOnAnotherDevice) {
  EXPECT_TRUE(Faulted(Execute(Kernel(kStoreSeven), {}, Map(Create())), CUDA_ERROR_ILLEGAL_ADDRESS,
                      {"cuMemSetAccess"}));

  Restart({});
  const CUdeviceptr address = MapForUse(Create());
  Ok(Launch(Kernel(kStoreSeven), {}, address));
  Ok(cuMemUnmap(address, kPage));
  EXPECT_TRUE(Faulted(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, {"was freed"}));

  Restart({{"GPUSIM_DEVICES", "2"}});
  const CUdeviceptr remote = MapForUse(Create(1), 1);
  EXPECT_EQ(Grant(remote, 0), CUDA_ERROR_INVALID_DEVICE);
  EXPECT_TRUE(Faulted(Execute(Kernel(kStoreSeven), {}, remote), CUDA_ERROR_ILLEGAL_ADDRESS,
                      {"memory of device 1"}));
}

TEST_F(VirtualMemory, MisuseIsRefused) {
  const auto refused = [](CUresult result, const char* why) {
    return Faulted(result, CUDA_ERROR_INVALID_VALUE, {why});
  };
  const Handle handle = Create(0, CU_MEM_HANDLE_TYPE_NONE);
  const CUdeviceptr address = Map(handle);
  const model::Descriptor stranger(memfd_create("stranger", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(stranger.get(), 2 * kPage - 1), 0);
  Handle unmade = 0;
  int number = -1;

  EXPECT_TRUE(refused(TryToCreate(unmade, 4096), "granularity"));
  EXPECT_TRUE(refused(cuMemExportToShareableHandle(&number, handle, kByDescriptor, 0), "created"));
  EXPECT_TRUE(refused(Import(unmade, stranger), "not of an exported"));
  EXPECT_TRUE(refused(cuMemMap(address, kPage, 0, handle, 0), "already mapped"));
  EXPECT_TRUE(refused(cuMemMap(address + kPage, kPage, 0, handle, 0), "not reserved"));
  EXPECT_TRUE(refused(cuMemUnmap(address, kPage / 2), "whole mappings"));
  EXPECT_TRUE(refused(cuMemAddressFree(address, kPage), "still mapped"));
  EXPECT_TRUE(refused(cuMemFree(address), "not the start"));
  Ok(cuMemRelease(handle));
  EXPECT_EQ(cuMemRelease(handle), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(VirtualMemory, APointerSaysWhereItIs) {
  Restart({{"GPUSIM_DEVICES", "2"}});
  const CUdeviceptr address = MapForUse(Create(1), 1);
  int ordinal = 0;
  unsigned type = 0;
  std::array attributes = {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
  std::array<void*, 2> answers = {&ordinal, &type};
  const auto pageable = std::bit_cast<CUdeviceptr>(&ordinal);

  Ok(cuPointerGetAttributes(2, attributes.data(), answers.data(), address + 5));
  EXPECT_EQ(ordinal, 1);
  EXPECT_EQ(type, unsigned{CU_MEMORYTYPE_DEVICE});

  Ok(cuPointerGetAttributes(2, attributes.data(), answers.data(), pageable));
  EXPECT_EQ(type, 0U);
  EXPECT_EQ(cuPointerGetAttribute(&ordinal, attributes[0], pageable), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(VirtualMemory, EachThreadsOwnStreamIsOrderedWithTheLegacyOneAlone) {
  const CUdeviceptr address = MapForUse(Create());
  CUcontext context = UseDevice(0);
  Ok(Launch(Kernel(kStoreSeven), {.stream = CU_STREAM_PER_THREAD}, address));

  std::thread([&] {
    EXPECT_EQ(cuCtxSetCurrent(context), CUDA_SUCCESS);
    EXPECT_EQ(cuStreamSynchronize(CU_STREAM_PER_THREAD), CUDA_SUCCESS);
  }).join();

  EXPECT_EQ(Counters().launches, 0U);
  EXPECT_EQ(Download<int>(address, 1)[0], 7);
}

}  // namespace
}  // namespace arrayd::gpusim
