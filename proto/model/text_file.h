#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace arrayd::model {

// A path as people type it where no shell is: a leading ~ is $HOME.
absl::StatusOr<std::string> ExpandHome(std::string_view path);

// A small file that people edit, such as settings, tokens or certificates, without a byte order
// mark and with \n for each line's end. An error shows neither the path nor the contents.
absl::StatusOr<std::string> ReadTextFile(std::string_view path);

}  // namespace arrayd::model
