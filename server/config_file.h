#pragma once

#include <istream>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "server/tenant_settings.h"

namespace arrayd::server {

// CLI11's format, and sections `[tenant.NAME]`, which go to `tenants`. CLI11 alone would split a
// name at its dots, and a size such as `8 GiB` at its space.
class ConfigFile final : public CLI::ConfigBase {
 public:
  ConfigFile(const CLI::App& app, TenantSettings& tenants) : app_(app), tenants_(tenants) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::string top;
    std::map<std::string, std::string> sections;
    std::string* part = &top;
    for (std::string line; std::getline(input, line);) {
      absl::StripAsciiWhitespace(&line);
      if (const std::optional<std::string> name = TenantOfHeader(line)) {
        part = &sections[*name];
        continue;
      }
      if (line.starts_with('[')) part = &top;
      *part += line + '\n';
    }

    for (const auto& [name, text] : sections) {
      TenantSettings::Values& values = tenants_.sections[name];
      for (const CLI::ConfigItem& item : Items(text)) {
        if (!values.emplace(item.fullname(), Joined(item)).second) {
          throw CLI::ConfigError("[tenant." + name + "] has " + item.fullname() + " twice");
        }
      }
    }
    std::vector<CLI::ConfigItem> items = Items(top);
    for (CLI::ConfigItem& item : items) {
      const CLI::Option* option = app_.get_option_no_throw("--" + item.name);
      if (option != nullptr && option->get_type_name() == "SIZE") item.inputs = {Joined(item)};
    }
    return items;
  }

 private:
  static std::optional<std::string> TenantOfHeader(const std::string& line) {
    constexpr std::string_view kOpening = "[tenant.";
    if (!line.starts_with(kOpening)) return std::nullopt;
    const bool quoted = line[kOpening.size()] == '"';
    const size_t start = kOpening.size() + (quoted ? 1 : 0);
    const size_t end = line.find(quoted ? "\"]" : "]", start);
    if (end != std::string::npos) {
      const size_t rest = line.find_first_not_of(" \t", end + (quoted ? 2 : 1));
      if (rest == std::string::npos || line[rest] == '#') return line.substr(start, end - start);
    }
    throw CLI::ConfigError(line + " is not [tenant.NAME] or [tenant.\"NAME\"]");
  }

  static std::string Joined(const CLI::ConfigItem& item) { return absl::StrJoin(item.inputs, " "); }

  std::vector<CLI::ConfigItem> Items(const std::string& text) const {
    std::istringstream lines(text);
    return ConfigBase::from_config(lines);
  }

  const CLI::App& app_;
  TenantSettings& tenants_;
};

}  // namespace arrayd::server
