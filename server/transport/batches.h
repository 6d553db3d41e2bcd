#pragma once

#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "arrayd/v1/service.pb.h"
#include "server/session/session.h"

namespace grpc {
class ServerContext;
}

// What both forms of session do with a batch.
namespace arrayd::transport {

class Carrier;
class Link;

// The `serialized` operations follow those in `batch`.
inline int CountOperations(const v1::Batch& batch, std::span<const std::string_view> serialized) {
  return batch.operations_size() + static_cast<int>(serialized.size());
}
// `operation` may point into `wire`.
absl::Status DecodeOperation(const v1::Batch& batch, std::span<const std::string_view> serialized,
                             int index, v1::Operation& wire, model::Operation& operation);

// Carries the batch out unless it is a repeat, calling `if_new` first. Notes the acknowledgement
// and the rejections in `progress`.
absl::Status ApplyBatch(session::Session& session, const v1::Batch& batch, v1::Progress& progress,
                        absl::FunctionRef<void()> if_new,
                        std::span<const std::string_view> serialized = {});

enum class Ending : uint8_t { kNoMoreMessages, kGoodbye };

// Applies what follows the Hello of a Session call. A malformed message counts as the last.
absl::StatusOr<Ending> ServeBatches(session::Session& session, Link& link, Carrier& carrier,
                                    absl::FunctionRef<void()> on_batch);

// Until the session has sent every completion that it owes, or the call is cancelled.
absl::Status AwaitCompletions(session::Session& session, const grpc::ServerContext& context);

}  // namespace arrayd::transport
