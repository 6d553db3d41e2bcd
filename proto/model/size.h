#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"

namespace arrayd::model {

// Reads a size as people type it: 4096, 8G, 8 GiB, 8gb or 1.5GiB. Every unit is a power of 1024.
// Given a `whole`, it also reads a share of that, such as 50%.
absl::StatusOr<int64_t> ParseSize(std::string_view text, std::optional<int64_t> whole = {});

}  // namespace arrayd::model
