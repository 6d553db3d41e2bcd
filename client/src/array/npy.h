#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "arrayd/array.h"
#include "arrayd/session.h"
#include "client/src/transport/connection.h"

// `save` and `load`, for a caller that watches them.
namespace arrayd::client {

// Is told the bytes of elements moved, at the start and after each piece. It may throw.
using Watcher = absl::FunctionRef<void(int64_t done, int64_t total)>;

void WriteNpy(const Array& array, ByteSink write, Watcher watch);
Array ReadNpy(std::string_view caller, const Session& session, const std::filesystem::path& path,
              Watcher watch);

}  // namespace arrayd::client
