#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "arrayd/device.h"
#include "arrayd/mapping.h"

namespace arrayd::client {

// Where this process would find the device's arrays: on a CUDA ordinal of its own, or else on the
// host. The error, of kind `unsupported`, says why it cannot map them.
absl::StatusOr<std::optional<int>> WhereMapped(const Device& device);

// For an export that may copy instead: no mapping if the daemon has no room for one more.
Mapping MapIfRoom(const Array& array);

}  // namespace arrayd::client
