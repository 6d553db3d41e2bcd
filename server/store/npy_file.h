#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "server/store/archive.h"
#include "server/store/record.h"

namespace arrayd::store {

// Makes a new file and syncs it. Returns its checksum.
absl::StatusOr<std::string> WriteNpy(const std::filesystem::path& path, const Record& record,
                                     const Archive::Source& source);

// Reads a file from its start up to its elements.
absl::Status SkipNpyHeader(const Archive::Source& file);

absl::Status NpyIsMissing();

// DATA_LOSS if the file is not the one that `stored` describes.
absl::Status ReadNpy(const std::filesystem::path& path, const Stored& stored,
                     const Archive::Sink& sink);

}  // namespace arrayd::store
