#include "client/src/exchange/foreign.h"

#include <cstring>
#include <memory>

#include "arrayd/mapping.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/exchange/cuda_driver.h"
#include "client/src/transport/errors.h"

namespace arrayd::client {
namespace {

using model::ErrorKind;
using model::Layout;

// The least run of bytes that holds every element of a foreign array that is not empty.
struct Extent {
  const std::byte* start = nullptr;
  int64_t bytes = 0;
  Layout layout;  // Within that run.
};

Extent ExtentOf(std::string_view caller, const ForeignArray& source, Layout layout) {
  if (source.data == nullptr) Throw(caller, ErrorKind::kValue, "the data is a null pointer");
  int64_t bytes = SizeOf(layout.dtype);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 1) continue;
    int64_t& stride = layout.strides[axis];
    if (source.strides) stride = (*source.strides)[axis];
    int64_t reach = 0;
    if (__builtin_mul_overflow(model::Magnitude(stride), layout.shape[axis] - 1, &reach) ||
        __builtin_add_overflow(bytes, reach, &bytes)) {
      Throw(caller, ErrorKind::kValue, "the strides reach beyond any memory");
    }
    if (stride < 0) layout.offset += reach;
  }
  return {static_cast<const std::byte*>(source.data) - layout.offset, bytes, std::move(layout)};
}

// Writes the elements at `source`, from `axis` inwards, in C order. Returns the end of them.
std::byte* Gather(const Layout& layout, int axis, const std::byte* source, std::byte* target) {
  const int64_t item = SizeOf(layout.dtype);
  const bool is_row = axis == layout.rank() - 1 && layout.strides[axis] == item;
  if (is_row || axis == layout.rank()) {
    const int64_t bytes = is_row ? layout.shape[axis] * item : item;
    std::memcpy(target, source, bytes);
    return target + bytes;
  }
  for (int64_t i = 0; i < layout.shape[axis]; ++i) {
    target = Gather(layout, axis + 1, source + i * layout.strides[axis], target);
  }
  return target;
}

Array CopyFromHost(const Extent& source, const Session& target) {
  const Layout& layout = source.layout;
  const auto send = [&](const std::byte* dense, Order order) {
    return target.from_host({dense, static_cast<size_t>(layout.bytes())},
                            static_cast<DType>(layout.dtype), ToShape(layout.shape), order);
  };
  if (IsCContiguous(layout)) return send(source.start, Order::c);
  if (IsFortranContiguous(layout)) return send(source.start, Order::fortran);
  const auto dense = std::make_unique_for_overwrite<std::byte[]>(layout.bytes());
  Gather(layout, 0, source.start + layout.offset, dense.get());
  return send(dense.get(), Order::c);
}

// A copy on the legacy default stream follows that stream's work by itself.
void Await(std::string_view caller, const cuda::Context& driver, const CudaReadiness& ready) {
  if (ready.event != nullptr) {
    cuda::Require(caller, "cuEventSynchronize", driver->cuEventSynchronize(ready.event));
  }
  if (ready.stream != nullptr) {
    cuda::Require(caller, "cuStreamSynchronize", driver->cuStreamSynchronize(ready.stream));
  }
}

// Through a mapped buffer, which the result is not: that takes whole pages, and is never fused.
Array CopyWithinGpu(std::string_view caller, const Extent& source, int ordinal,
                    const CudaReadiness& ready, const Device& target) {
  const Mapping staged = target.session().empty({source.bytes}, DType::uint8).map();
  const cuda::Context driver(caller, ordinal);
  Await(caller, driver, ready);
  cuda::Require(caller, "cuMemcpyDtoD",
                driver->cuMemcpyDtoD_v2(cuda::AddressOf(staged.data()),
                                        cuda::AddressOf(source.start), source.bytes));
  cuda::Require(caller, "cuStreamSynchronize", driver->cuStreamSynchronize(nullptr));
  return ViewOf(staged.array(), source.layout).clone(target);
}

}  // namespace

Array CopyForeign(std::string_view caller, const ForeignArray& source, const Device& target) {
  Layout dense = Check(caller, DenseLayout(ToModel(source.dtype), ToModel(source.shape)));
  if (source.strides && source.strides->size() != source.shape.size()) {
    Throw(caller, ErrorKind::kValue, "the strides and the shape differ in length");
  }
  if (dense.size() == 0) return target.session().empty(source.shape, source.dtype);
  Extent extent = ExtentOf(caller, source, std::move(dense));
  if (!source.cuda_ordinal) return CopyFromHost(extent, target.session());

  if (CudaOrdinalOf(target) == source.cuda_ordinal && target.can_map() &&
      CheckLayout(extent.layout, extent.bytes).ok()) {
    return CopyWithinGpu(caller, extent, *source.cuda_ordinal, source.ready, target);
  }
  const auto host = std::make_unique_for_overwrite<std::byte[]>(extent.bytes);
  CopyCudaToHost(caller, *source.cuda_ordinal, extent.start,
                 {host.get(), static_cast<size_t>(extent.bytes)}, source.ready);
  extent.start = host.get();
  return CopyFromHost(extent, target.session());
}

std::optional<Device> DeviceOfCudaOrdinal(const Session& session, int ordinal) {
  for (const Device& device : session.devices()) {
    if (CudaOrdinalOf(device) == ordinal) return device;
  }
  return std::nullopt;
}

std::optional<int> CudaOrdinalOf(const Device& device) {
  if (device.is_host()) return std::nullopt;
  const absl::StatusOr<int> ordinal = cuda::FindGpu(device.uuid());
  return ordinal.ok() ? std::optional(*ordinal) : std::nullopt;
}

Device DeviceForImport(const Session& session, std::optional<int> cuda_ordinal) {
  if (!cuda_ordinal) return session.device("cpu");
  return DeviceOfCudaOrdinal(session, *cuda_ordinal).value_or(session.device());
}

int CudaOrdinalOfPointer(std::string_view caller, const void* pointer) {
  int ordinal = 0;
  if (cuda::DriverFor(caller).cuPointerGetAttribute(&ordinal, cuda::kPointerOrdinal,
                                                    cuda::AddressOf(pointer)) != 0) {
    Throw(caller, ErrorKind::kValue, "the CUDA driver does not know the data's address");
  }
  return ordinal;
}

void CopyCudaToHost(std::string_view caller, int ordinal, const void* source,
                    std::span<std::byte> destination, const CudaReadiness& ready) {
  if (destination.empty()) return;
  const cuda::Context driver(caller, ordinal);
  Await(caller, driver, ready);
  cuda::Require(
      caller, "cuMemcpyDtoH",
      driver->cuMemcpyDtoH_v2(destination.data(), cuda::AddressOf(source), destination.size()));
}

CudaEvent::CudaEvent(std::string_view caller, int ordinal) : ordinal_(ordinal) {
  const cuda::Context driver(caller, ordinal);
  cuda::Require(caller, "cuEventCreate", driver->cuEventCreate(&event_, cuda::kEventWithoutTiming));
}

CudaEvent::~CudaEvent() {
  cuda::ReleaseOn(ordinal_,
                  [&](const cuda::Context& driver) { driver->cuEventDestroy_v2(event_); });
}

}  // namespace arrayd::client
