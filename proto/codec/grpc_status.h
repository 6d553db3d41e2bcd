#pragma once

#include <grpcpp/support/status.h>

#include "absl/status/status.h"

// The status of a whole call. Its details are a google.rpc.Status that holds an arrayd.v1.Error,
// which carries the kind.
namespace arrayd::codec {

grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace arrayd::codec
