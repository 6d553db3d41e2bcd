#include "client/src/exchange/arrow_memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <new>
#include <span>
#include <utility>

#include "arrayd/mapping.h"
#include "client/src/exchange/cuda_driver.h"
#include "client/src/exchange/foreign.h"
#include "client/src/transport/errors.h"

namespace arrayd {
namespace client {
namespace {

// What Arrow recommends for buffers.
constexpr std::align_val_t kAlignment{64};
// A copy between two GPUs passes through this much host memory at a time.
constexpr int64_t kStagingBytes = 8 << 20;

bool IsHostMemory(ArrowPlace place) {
  return place.type == ARROW_DEVICE_CPU || place.type == ARROW_DEVICE_CUDA_HOST;
}

bool IsGpuMemory(ArrowPlace place) {
  return (place.type == ARROW_DEVICE_CUDA || place.type == ARROW_DEVICE_CUDA_MANAGED) &&
         place.id >= 0 && place.id <= std::numeric_limits<int>::max();
}

std::shared_ptr<void> AllocateOnHost(int64_t bytes) {
  if (bytes == 0) return nullptr;
  void* data = operator new(bytes, kAlignment, std::nothrow);
  if (data == nullptr) {
    Throw("Arrow", model::ErrorKind::kMemory, fmt::format("the host lacks {} bytes", bytes));
  }
  return {data, [](void* unused) { operator delete(unused, kAlignment); }};
}

std::shared_ptr<void> Lend(Mapping dense) {
  if (dense.data() == nullptr) return nullptr;
  const auto mapping = std::make_shared<Mapping>(std::move(dense));
  return {mapping, mapping->data()};
}

void CheckRange(std::string_view caller, const void* data, int64_t size) {
  if (size < 0 || (size > 0 && data == nullptr)) {
    Throw(caller, model::ErrorKind::kValue,
          fmt::format("{} bytes at {} are no range of memory", size, data));
  }
}

void CopyToGpu(std::string_view caller, const void* source, bool source_on_gpu, int ordinal,
               void* destination, size_t size) {
  const cuda::Context driver(caller, ordinal);
  const cuda::Address to = cuda::AddressOf(destination);
  if (source_on_gpu) {
    cuda::Require(caller, "cuMemcpyDtoD",
                  driver->cuMemcpyDtoD_v2(to, cuda::AddressOf(source), size));
  } else {
    cuda::Require(caller, "cuMemcpyHtoD", driver->cuMemcpyHtoD_v2(to, source, size));
  }
  // Either may return before the bytes have arrived.
  cuda::Require(caller, "cuStreamSynchronize", driver->cuStreamSynchronize(nullptr));
}

}  // namespace

std::optional<int> CudaOrdinalAt(std::string_view caller, ArrowPlace place) {
  if (IsHostMemory(place)) return std::nullopt;
  if (IsGpuMemory(place)) return static_cast<int>(place.id);
  Throw(caller, model::ErrorKind::kUnsupported,
        fmt::format("Arrow's device type {} with id {} is neither the host nor a CUDA GPU",
                    place.type, place.id));
}

void AwaitProducer(std::string_view caller, const ArrowDeviceArray& array) {
  const std::optional<int> ordinal = CudaOrdinalAt(caller, {array.device_type, array.device_id});
  if (array.sync_event == nullptr || array.device_type == ARROW_DEVICE_CPU) return;
  // Any context can wait for the event of pinned memory.
  const cuda::Context driver(caller, ordinal.value_or(0));
  cuda::Require(caller, "cuEventSynchronize",
                driver->cuEventSynchronize(*static_cast<void**>(array.sync_event)));
}

ArrowPlace ExportPlace(const Device& device) {
  return device.can_map() ? arrow_place(device).value_or(ArrowPlace()) : ArrowPlace();
}

ArrowMemory ExportElements(const Array& array, bool is_own_copy, ArrowPlace place) {
  if (!IsHostMemory(place)) {
    const DeviceGuard there(array.device());
    return {Lend((is_own_copy ? array : array.copy()).map()), place};
  }
  std::shared_ptr<void> data = AllocateOnHost(array.nbytes());
  array.get({static_cast<std::byte*>(data.get()), static_cast<size_t>(array.nbytes())});
  return {std::move(data), place};
}

void CopyBytes(std::string_view caller, const ArrowBytes& source, void* destination,
               ArrowPlace place) {
  const std::optional<int> from = CudaOrdinalAt(caller, source.place);
  const std::optional<int> to = CudaOrdinalAt(caller, place);
  CheckRange(caller, source.data, source.size);
  CheckRange(caller, destination, source.size);
  if (source.size == 0) return;
  const std::span target(static_cast<std::byte*>(destination), source.size);
  if (!to) {
    if (from) return CopyCudaToHost(caller, *from, source.data, target);
    std::memcpy(destination, source.data, target.size());
  } else if (!from || from == to) {
    CopyToGpu(caller, source.data, from.has_value(), *to, destination, target.size());
  } else {
    std::vector<std::byte> staging(std::min(source.size, kStagingBytes));
    for (size_t done = 0; done < target.size(); done += staging.size()) {
      staging.resize(std::min(staging.size(), target.size() - done));
      CopyCudaToHost(caller, *from, static_cast<const std::byte*>(source.data) + done, staging);
      CopyToGpu(caller, staging.data(), false, *to, &target[done], staging.size());
    }
  }
}

ArrowMemory CopyBytes(std::string_view caller, const ArrowBytes& source, const Device& to) {
  CheckRange(caller, source.data, source.size);
  if (!to.is_host() && !to.can_map()) {
    Throw(caller, model::ErrorKind::kUnsupported,
          fmt::format("this process cannot map the memory of the daemon's {}", to.name()));
  }
  ArrowMemory copy{to.is_host() ? AllocateOnHost(source.size)
                                : Lend(to.session().empty({source.size}, DType::uint8).map()),
                   ExportPlace(to)};
  CopyBytes(caller, source, copy.data.get(), copy.place);
  return copy;
}

}  // namespace client

void check_runtime(std::string_view headers) {
  if (headers == header_version) return;
  client::Throw("check_runtime", model::ErrorKind::kUnsupported,
                fmt::format("the program was compiled with the headers of arrayd {}, but is "
                            "linked with the library of arrayd {}",
                            headers, header_version));
}

std::optional<ArrowPlace> arrow_place(const Device& device) {
  if (device.is_host()) return ArrowPlace();
  const std::optional<int> ordinal = client::CudaOrdinalOf(device);
  if (!ordinal) return std::nullopt;
  return ArrowPlace{ARROW_DEVICE_CUDA, *ordinal};
}

std::optional<Device> resolve_arrow_device(const Session& session, ArrowPlace place) {
  if (client::IsHostMemory(place)) return session.device("cpu");
  if (!client::IsGpuMemory(place)) return std::nullopt;
  return client::DeviceOfCudaOrdinal(session, static_cast<int>(place.id));
}

std::shared_ptr<void> copy_arrow_bytes(const ArrowBytes& source, const Device& to) {
  return client::CopyBytes("copy_arrow_bytes", source, to).data;
}

void copy_arrow_bytes(const ArrowBytes& source, void* destination, ArrowPlace place) {
  client::CopyBytes("copy_arrow_bytes", source, destination, place);
}

std::future<std::shared_ptr<void>> copy_arrow_bytes_async(const ArrowBytes& source,
                                                          const Device& to) {
  return std::async(std::launch::async, [source, to] { return copy_arrow_bytes(source, to); });
}

std::future<void> copy_arrow_bytes_async(const ArrowBytes& source, void* destination,
                                         ArrowPlace place) {
  return std::async(std::launch::async, [=] { copy_arrow_bytes(source, destination, place); });
}

}  // namespace arrayd
