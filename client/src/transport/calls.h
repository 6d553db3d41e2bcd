#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/src/transport/channel.h"

// The small calls that a session makes. Their handlers run inside Channel::Dispatch.
namespace arrayd::client {

using Finished = std::function<void(const absl::Status&)>;

// A call whose answer is all in its status. `method` is a literal.
std::unique_ptr<Call> MakeUnary(const char* method, std::string_view request, Finished finished);

// For the status of any call. gRPC refuses one for which the daemon can start no thread, and that
// is no loss of the connection.
absl::Status ExplainRefusal(const absl::Status& status);

// A health check. Whatever the daemon answers, `finished` learns that it did.
std::unique_ptr<Call> MakeProbe(std::function<void(bool answered)> finished);

// Ends a resumable session: now, or as soon as its call breaks.
std::unique_ptr<Call> MakeFarewell(const std::string& session_id, bool when_broken,
                                   Finished finished);

}  // namespace arrayd::client
