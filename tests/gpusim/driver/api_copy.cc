// Copies and fills. Each happens as late as the driver's synchronization rules allow: only a
// pageable source is read during the call, and only copies that must block do.

#include <cinttypes>
#include <cstring>

#include "tests/gpusim/counters.h"
#include "tests/gpusim/driver/driver.h"

namespace arrayd::gpusim {
namespace {

enum class Side : uint8_t { kHostMemory, kDeviceMemory, kEither };
enum class Blocking : uint8_t { kAsync, kSync };

// One end of a copy.
struct End {
  // Keeps the allocation alive while the bytes are used.
  std::shared_ptr<std::byte> Open(const AddressSpace& memory, uint64_t bytes) const {
    if (pageable != nullptr) return {staging, pageable};
    const Allocation allocation = memory.Access(address, bytes);
    return {allocation.data, allocation.At(address)};
  }

  uint64_t address = 0;
  int device = kHost;
  std::byte* pageable = nullptr;
  std::shared_ptr<std::byte[]> staging;
};

End Classify(Driver& driver, uint64_t address, uint64_t bytes, Side side) {
  Require(address != 0, "an address is null");
  if (side == Side::kHostMemory && IsDeviceAddress(address)) {
    Fail(CUDA_ERROR_INVALID_VALUE, "the host pointer 0x%" PRIx64 " is device memory", address);
  }
  if (const Allocation found = driver.memory.Find(address, bytes); found.size != 0) {
    return {address, found.device};
  }
  if (side == Side::kDeviceMemory || IsDeviceAddress(address) ||
      driver.memory.Find(address, 1).size != 0) {
    throw Fault{CUDA_ERROR_INVALID_VALUE, driver.memory.Explain(address, bytes)};
  }
  return {address, kHost, reinterpret_cast<std::byte*>(address)};  // NOLINT(*-no-int-to-ptr)
}

void Transfer(const AddressSpace& memory, const End& to, const End& from, uint64_t bytes) {
  try {
    const std::shared_ptr<std::byte> target = to.Open(memory, bytes);
    const std::shared_ptr<std::byte> source = from.Open(memory, bytes);
    if (!memory.is_hollow() || (to.device == kHost && from.device == kHost)) {
      std::memcpy(target.get(), source.get(), bytes);
    } else if (to.device == kHost) {
      std::memset(target.get(), 0, bytes);
    }
  } catch (Fault& fault) {
    fault.message = "a queued copy: " + fault.message;
    throw;
  }
  if (from.device != kHost) {
    Count(to.device == kHost ? &GpusimCounters::bytes_device_to_host
                             : &GpusimCounters::bytes_device_to_device,
          bytes);
    if (to.device != kHost && to.device != from.device) Count(&GpusimCounters::bytes_peer, bytes);
  } else if (to.device != kHost) {
    Count(&GpusimCounters::bytes_host_to_device, bytes);
  }
}

void Copy(Driver& driver, uint64_t destination, Side destination_side, uint64_t source,
          Side source_side, uint64_t bytes, CUstream handle, Blocking blocking) {
  const std::shared_ptr<Stream> stream = driver.StreamOf(handle);
  if (bytes == 0) return;
  const End to = Classify(driver, destination, bytes, destination_side);
  End from = Classify(driver, source, bytes, source_side);
  Require(destination - source >= bytes && source - destination >= bytes, "the ranges overlap");
  const bool is_staged = from.pageable != nullptr && to.device != kHost;
  driver.calls.Describe(
      Format("bytes=%" PRIu64 " pageable=%d", bytes,
             static_cast<int>(to.pageable != nullptr || from.pageable != nullptr)));
  if (is_staged && !driver.settings.records) {
    from.staging = std::make_unique_for_overwrite<std::byte[]>(bytes);
    std::memcpy(from.staging.get(), from.pageable, bytes);
    from.pageable = from.staging.get();
  }
  const Mark done = driver.Enqueue(
      stream, {[&memory = driver.memory, to, from, bytes] { Transfer(memory, to, from, bytes); }});
  const bool from_host = from.device == kHost;
  const bool to_host = to.device == kHost;
  if ((from_host && to_host) ||
      (blocking == Blocking::kSync && (to_host || (from_host && !is_staged)))) {
    driver.Synchronize(stream->device, {done});
  }
}

void Upload(Driver& driver, CUdeviceptr to, const void* from, size_t bytes, CUstream stream,
            Blocking blocking) {
  Copy(driver, to, Side::kDeviceMemory, reinterpret_cast<uint64_t>(from), Side::kHostMemory, bytes,
       stream, blocking);
}

void Download(Driver& driver, void* to, CUdeviceptr from, size_t bytes, CUstream stream,
              Blocking blocking) {
  Copy(driver, reinterpret_cast<uint64_t>(to), Side::kHostMemory, from, Side::kDeviceMemory, bytes,
       stream, blocking);
}

template <class T>
void Fill(Driver& driver, CUdeviceptr address, T value, size_t count, CUstream handle) {
  const std::shared_ptr<Stream> stream = driver.StreamOf(handle);
  if (count == 0) return;
  Require(address % sizeof(T) == 0, "the address is misaligned for the element size");
  Require(count <= SIZE_MAX / sizeof(T), "the count is too large");
  const End to = Classify(driver, address, count * sizeof(T), Side::kDeviceMemory);
  driver.Enqueue(stream, {[&memory = driver.memory, to, value, count] {
                   const std::shared_ptr<std::byte> data = to.Open(memory, count * sizeof(T));
                   if (memory.is_hollow() && to.device != kHost) return;
                   std::fill_n(reinterpret_cast<T*>(data.get()), count, value);
                 }});
}

}  // namespace

extern "C" {

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return Call([&](Driver& driver) { Upload(driver, to, from, bytes, stream, Blocking::kAsync); });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return Call([&](Driver& driver) { Upload(driver, to, from, bytes, nullptr, Blocking::kSync); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Call([&](Driver& driver) { Download(driver, to, from, bytes, stream, Blocking::kAsync); });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return Call([&](Driver& driver) { Download(driver, to, from, bytes, nullptr, Blocking::kSync); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Call([&](Driver& driver) {
    Copy(driver, to, Side::kDeviceMemory, from, Side::kDeviceMemory, bytes, stream,
         Blocking::kAsync);
  });
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return cuMemcpyDtoDAsync(to, from, bytes, nullptr);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Call([&](Driver& driver) {
    Copy(driver, to, Side::kEither, from, Side::kEither, bytes, stream, Blocking::kAsync);
  });
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return Call([&](Driver& driver) {
    Copy(driver, to, Side::kEither, from, Side::kEither, bytes, nullptr, Blocking::kSync);
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream) {
  return Call([&](Driver& driver) {
    for (const auto& [address, context] : {std::pair(to, to_context), {from, from_context}}) {
      const int device = driver.DeviceOf(context).ordinal;
      Require(bytes == 0 || Classify(driver, address, bytes, Side::kDeviceMemory).device == device,
              "an address is not of the context given for it");
    }
    Copy(driver, to, Side::kDeviceMemory, from, Side::kDeviceMemory, bytes, stream,
         Blocking::kAsync);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return Call([&](Driver& driver) { Fill(driver, to, value, count, stream); });
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return Call([&](Driver& driver) { Fill(driver, to, value, count, stream); });
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return Call([&](Driver& driver) { Fill(driver, to, value, count, stream); });
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return cuMemsetD8Async(to, value, count, nullptr);
}

CUresult cuMemsetD16(CUdeviceptr to, unsigned short value, size_t count) {
  return cuMemsetD16Async(to, value, count, nullptr);
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return cuMemsetD32Async(to, value, count, nullptr);
}

}  // extern "C"
}  // namespace arrayd::gpusim
