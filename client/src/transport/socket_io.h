#pragma once

#include <span>
#include <string_view>

#include "absl/status/statusor.h"

// For a socket that never blocks. They give 0 where it would, and an error at the stream's end.
namespace arrayd::client {

absl::StatusOr<size_t> ReadSocket(int socket, std::span<char> into);
// Raises no SIGPIPE.
absl::StatusOr<size_t> WriteSocket(int socket, std::span<const std::string_view> parts);

}  // namespace arrayd::client
