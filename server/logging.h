#pragma once

#include <string>

namespace arrayd::server {

// Sends the daemon's log, gRPC's and Protocol Buffers' to standard error. Comes before any thread.
void StartLogging(const std::string& level, bool as_json);

}  // namespace arrayd::server
