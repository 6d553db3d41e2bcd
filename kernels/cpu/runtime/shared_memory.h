#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "kernels/device.h"

namespace arrayd::kernels::cpu {

// A mapped memfd whose size nobody can change. It holds a descriptor, and is refused with a memory
// error once half of those that the process may have are open.
absl::StatusOr<std::unique_ptr<SharedMemory>> AllocateSealedFile(int64_t bytes);

}  // namespace arrayd::kernels::cpu
