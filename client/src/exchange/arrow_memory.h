#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "arrayd/arrow.h"

// The memory behind Arrow's buffers, wherever in this process it lies.
namespace arrayd::client {

struct ArrowMemory {
  std::shared_ptr<void> data;  // Null if there are no bytes.
  ArrowPlace place;
};

// Nothing for memory that the host reads. Throws for a type of device that is not CUDA's.
std::optional<int> CudaOrdinalAt(std::string_view caller, ArrowPlace place);

// Blocks until the array's `sync_event` has happened.
void AwaitProducer(std::string_view caller, const ArrowDeviceArray& array);

// Where an array of `device` is exported: there if it can be mapped, and else on the host.
ArrowPlace ExportPlace(const Device& device);

// The elements in C order at `place`, which is the host or the array's ExportPlace. Only an
// array that is the export's own copy, in C order, is lent: a write to any other must not show.
ArrowMemory ExportElements(const Array& array, bool is_own_copy, ArrowPlace place);

// Both block until the copy is complete.
void CopyBytes(std::string_view caller, const ArrowBytes& source, void* destination,
               ArrowPlace place);
ArrowMemory CopyBytes(std::string_view caller, const ArrowBytes& source, const Device& to);

}  // namespace arrayd::client
