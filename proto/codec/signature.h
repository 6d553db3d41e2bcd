#pragma once

#include "absl/status/status.h"
#include "proto/model/operation.h"

namespace arrayd::codec {

// Refuses operands, results, an `out` or a completion id that the operation's action does not take.
absl::Status CheckSignature(const model::Operation& operation);

}  // namespace arrayd::codec
