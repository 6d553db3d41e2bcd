// Exchange with other libraries through DLPack 1.x.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "arrayd/array.h"
#include "arrayd/device.h"
#include "arrayd/session.h"

// These have the layout of dlpack.h's structs, whose names begin with DL, so a program may include
// both headers and reinterpret_cast a pointer from one to the other.
namespace arrayd::dlpack {

// Values of Device::type.
inline constexpr std::int32_t cpu = 1;
inline constexpr std::int32_t cuda = 2;
inline constexpr std::int32_t cuda_host = 3;
inline constexpr std::int32_t cuda_managed = 13;

// Bits of ManagedTensorVersioned::flags.
inline constexpr std::uint64_t read_only = 1;
inline constexpr std::uint64_t is_copied = 2;

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

struct Device {
  std::int32_t type;
  // For CUDA, the ordinal in this process.
  std::int32_t id;

  bool operator==(const Device&) const = default;
};

struct DataType {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;

  bool operator==(const DataType&) const = default;
};

struct Tensor {
  void* data;
  Device device;
  std::int32_t ndim;
  DataType dtype;
  std::int64_t* shape;
  // In elements.
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

// From before version 1.0. It cannot say that memory is read-only.
struct ManagedTensor {
  Tensor dl_tensor;
  void* manager_ctx;
  void (*deleter)(ManagedTensor* self);
};

struct ManagedTensorVersioned {
  Version version;
  void* manager_ctx;
  void (*deleter)(ManagedTensorVersioned* self);
  std::uint64_t flags;
  Tensor dl_tensor;
};

struct Deleter {
  void operator()(auto* tensor) const {
    if (tensor->deleter != nullptr) tensor->deleter(tensor);
  }
};

// `release()` hands the tensor to a consumer, which calls its deleter, on any thread.
using Owned = std::unique_ptr<ManagedTensorVersioned, Deleter>;
using OwnedLegacy = std::unique_ptr<ManagedTensor, Deleter>;

// In both, `copy` is the array API's: always, never, or by default only where it must.

struct ExportOptions {
  // By default, dlpack_device of the array.
  std::optional<Device> device = std::nullopt;
  std::optional<bool> copy = std::nullopt;
};

struct ImportOptions {
  // By default the tensor's own device, or the session's if the daemon does not serve that one.
  std::optional<arrayd::Device> device = std::nullopt;
  std::optional<bool> copy = std::nullopt;
};

}  // namespace arrayd::dlpack

namespace arrayd {

// What cannot be exchanged as asked is an error of kind `unsupported`.

// Where an export lies: on the array's own device if this process can map that, else on the host.
dlpack::Device dlpack_device(const Array& array);

// These wait for earlier work, so the tensor is ready on every stream. It is the array's own
// memory, under the rules of Mapping, unless it has to be a copy: if it cannot be mapped, has a
// negative stride, or is read-only and the consumer might not learn that.
dlpack::Owned to_dlpack(const Array& array, const dlpack::ExportOptions& options = {});
dlpack::OwnedLegacy to_legacy_dlpack(const Array& array, const dlpack::ExportOptions& options = {});

// A tensor that shares the memory of an array of this session gives that array. Any other is copied
// before the call returns; on a GPU, after the work of the legacy default stream.
Array from_dlpack(const Session& session, dlpack::Owned tensor,
                  const dlpack::ImportOptions& options = {});
Array from_dlpack(const Session& session, dlpack::OwnedLegacy tensor,
                  const dlpack::ImportOptions& options = {});

}  // namespace arrayd
