#pragma once

#include <string>
#include <string_view>

namespace arrayd::server {

// Sends the daemon's log, gRPC's and Protocol Buffers' to standard error. Comes before any thread.
void StartLogging(const std::string& level, bool as_json);
void SetLogLevel(const std::string& level);

// For an error that comes before the log has started.
void Complain(std::string_view message);

}  // namespace arrayd::server
