#pragma once

#include <string_view>

namespace arrayd {

// The release of these headers. CMake and pyproject.toml read the project's version from this line.
inline constexpr std::string_view header_version = "0.1.0";

}  // namespace arrayd
