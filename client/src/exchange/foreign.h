#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "arrayd/array.h"
#include "arrayd/device.h"
#include "arrayd/session.h"

// Memory that belongs to other libraries in this process. Ordinals are this process's own, and the
// context is the GPU's primary one. Errors are thrown in the name of `caller`; a missing driver is
// of kind `unsupported`.
namespace arrayd::client {

// Device memory is ready after these, if any, and after the work of the legacy default stream.
struct CudaReadiness {
  void* event = nullptr;   // A CUevent, not a pointer to one.
  void* stream = nullptr;  // A CUstream.
};

struct ForeignArray {
  const void* data = nullptr;  // The first element.
  DType dtype = DType::float64;
  Shape shape = {};
  std::optional<Strides> strides = std::nullopt;   // In bytes. By default, dense in C order.
  std::optional<int> cuda_ordinal = std::nullopt;  // By default, on the host.
  CudaReadiness ready = {};
};

// A new, ordinary array on `target`. Checks the shape, and is done with `source` when it returns.
Array CopyForeign(std::string_view caller, const ForeignArray& source, const Device& target);

// Empty if there is no driver, or if the daemon and this process do not both see that GPU.
std::optional<Device> DeviceOfCudaOrdinal(const Session& session, int ordinal);
std::optional<int> CudaOrdinalOf(const Device& device);

// Where an import goes by default: to the daemon's host, or to the same GPU if the daemon serves
// it, and else to the session's device.
Device DeviceForImport(const Session& session, std::optional<int> cuda_ordinal);

// The GPU on which a device pointer lies.
int CudaOrdinalOfPointer(std::string_view caller, const void* pointer);

// Blocks until `destination` is filled.
void CopyCudaToHost(std::string_view caller, int ordinal, const void* source,
                    std::span<std::byte> destination, const CudaReadiness& ready = {});

// An event that was never recorded, and so counts as complete: right for memory from Array::map.
class CudaEvent {
 public:
  CudaEvent(std::string_view caller, int ordinal);
  ~CudaEvent();
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;

  // A pointer to the CUevent, valid as long as this object.
  void** address() { return &event_; }

 private:
  int ordinal_;
  void* event_ = nullptr;
};

}  // namespace arrayd::client
