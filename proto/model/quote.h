#pragma once

#include <string>
#include <string_view>

#include "absl/strings/escaping.h"

namespace arrayd::model {

// A client's text as logs and errors show it: in quotes, on one line, and as plain ASCII.
inline std::string Quote(std::string_view text) {
  return '"' + absl::CHexEscape({text.data(), text.size()}) + '"';
}

}  // namespace arrayd::model
