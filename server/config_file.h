#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace arrayd::server {

// One `key = value` of a config file. A key alone has the value "true".
struct Setting {
  int line = 0;
  // The NAME of the section [tenant.NAME] that it stands in. A section's heading has no key.
  std::optional<std::string> tenant;
  std::string key;
  std::string value;
  // The value, for a key that takes a list.
  std::vector<std::string> elements;
};

// An error names the line.
absl::StatusOr<std::vector<Setting>> ParseConfig(const std::string& text);

}  // namespace arrayd::server
