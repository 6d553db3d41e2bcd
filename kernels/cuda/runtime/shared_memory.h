#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "kernels/cuda/runtime/context.h"
#include "kernels/cuda/runtime/event_pool.h"
#include "kernels/device.h"

namespace arrayd::kernels::cuda {

// An allocation of the virtual memory API, the only kind that can be exported without neighbours.
absl::StatusOr<std::unique_ptr<SharedMemory>> AllocateExportable(const Context& context,
                                                                 EventPool& events, int64_t bytes);

}  // namespace arrayd::kernels::cuda
