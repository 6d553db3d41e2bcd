#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "proto/model/profile.h"

namespace arrayd::codec {

// Serialized v1::ProfilePage messages, none empty and each of at most 1 MiB.
std::deque<std::string> EncodePages(const model::ProfileReport& report);

// Adds the next page to `report`. Whatever it refers to is in that, or among the `devices`.
absl::Status DecodePage(std::string_view bytes, size_t devices, model::ProfileReport& report);

}  // namespace arrayd::codec
