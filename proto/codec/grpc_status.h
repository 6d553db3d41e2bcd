#pragma once

#include <grpcpp/support/status.h>

#include "absl/status/status.h"

// The status of a whole call. The error's kind travels in the details.
namespace arrayd::codec {

grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace arrayd::codec
