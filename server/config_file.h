#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <istream>
#include <iterator>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <CLI/CLI.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "proto/model/quote.h"
#include "server/tenant_settings.h"

namespace arrayd::server {

// Lines of `key = value`, and sections `[tenant.NAME]`, which go to `tenants`. CLI11's own reader
// splits only the lists: it would take a name apart at its dots and `8 GiB` at its space, drop a
// repeated key in silence, and read `insecure =` as true.
class ConfigFile final : public CLI::ConfigBase {
 public:
  ConfigFile(const CLI::App& app, TenantSettings& tenants) : app_(app), tenants_(tenants) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::vector<CLI::ConfigItem> items;
    std::optional<std::string> tenant;
    for (const Statement& statement : Statements(input)) {
      if (statement.text.starts_with('[')) {
        tenant = TenantOfHeader(statement);
        if (tenant) tenants_.sections.try_emplace(*tenant);
      } else if (tenant) {
        AddTenantKey(statement, *tenant);
      } else {
        AddOption(statement, items);
      }
    }
    return items;
  }

 private:
  // A line without its comment, or all the lines of a list.
  struct Statement {
    int line = 0;
    std::string text;

    std::string key() const { return Unquoted(Trimmed(text.substr(0, text.find('=')))); }
    bool has_value() const { return text.find('=') != std::string::npos; }
    // A key alone turns a switch on.
    std::string value() const {
      return has_value() ? Trimmed(text.substr(text.find('=') + 1)) : "true";
    }
    bool is_open_list() const {
      return value().starts_with('[') &&
             std::ranges::count(text, '[') > std::ranges::count(text, ']');
    }
    [[noreturn]] void Refuse(const std::string& why) const {
      throw CLI::ConfigError(fmt::format("line {} of the config file: {}", line, why));
    }
  };

  static std::string Trimmed(std::string text) {
    absl::StripAsciiWhitespace(&text);
    return text;
  }

  static bool IsQuote(char c) { return c == '"' || c == '\'' || c == '`'; }

  static std::string Unquoted(const std::string& text) {
    const bool quoted = text.size() > 1 && IsQuote(text.front()) && text.back() == text.front();
    return quoted ? text.substr(1, text.size() - 2) : text;
  }

  static std::string WithoutComment(const std::string& line) {
    size_t end = 0;
    for (; end < line.size(); ++end) {
      const char before = end == 0 ? ' ' : line[end - 1];
      if (line[end] == '#' || (line[end] == ';' && absl::ascii_isspace(before))) break;
      if (!IsQuote(line[end]) || absl::ascii_isalnum(before)) continue;
      if (const size_t closing = line.find(line[end], end + 1); closing != std::string::npos) {
        end = closing;
      }
    }
    return Trimmed(line.substr(0, end));
  }

  static std::vector<Statement> Statements(std::istream& input) {
    // A byte order mark, a web page's no-break spaces, and other systems' line ends.
    const std::string text = absl::StrReplaceAll(
        std::string(std::istreambuf_iterator<char>(input), {}),
        {{"\xEF\xBB\xBF", ""}, {"\xC2\xA0", " "}, {"\r\n", "\n"}, {"\r", "\n"}});
    if (text.find('\0') != std::string::npos) {
      throw CLI::ConfigError("the config file is UTF-16 or not text; save it as UTF-8");
    }
    std::vector<Statement> statements;
    int number = 0;
    const std::vector<std::string> lines = absl::StrSplit(text, '\n');
    for (const std::string& whole : lines) {
      ++number;
      const std::string line = WithoutComment(whole);
      if (!statements.empty() && statements.back().is_open_list()) {
        statements.back().text += line;
      } else if (!line.empty()) {
        statements.push_back({number, line});
      }
    }
    if (!statements.empty() && statements.back().is_open_list()) {
      statements.back().Refuse(statements.back().key() + " has a list without its ]");
    }
    return statements;
  }

  // Nothing for [default], which leads back to the daemon's own keys.
  static std::optional<std::string> TenantOfHeader(const Statement& header) {
    constexpr std::string_view kOpening = "[tenant.";
    const std::string& text = header.text;
    if (absl::AsciiStrToLower(text) == "[default]") return std::nullopt;
    if (text.starts_with(kOpening) && text.ends_with(']')) {
      std::string name =
          Unquoted(Trimmed(text.substr(kOpening.size(), text.size() - kOpening.size() - 1)));
      if (!name.starts_with('"')) return name;
    }
    header.Refuse(text + " is not [tenant.NAME] or [tenant.\"NAME\"]");
  }

  void AddTenantKey(const Statement& statement, const std::string& tenant) const {
    const std::string key = statement.key();
    if (app_.get_option_no_throw("--" + key) != nullptr) {
      statement.Refuse(key + " is the daemon's key; put it before the first [tenant.NAME]");
    }
    if (!tenants_.sections[tenant].emplace(key, Unquoted(statement.value())).second) {
      statement.Refuse(fmt::format("[tenant.{}] has {} twice", tenant, key));
    }
  }

  void AddOption(const Statement& statement, std::vector<CLI::ConfigItem>& items) const {
    const std::string key = statement.key();
    const CLI::Option* option = app_.get_option_no_throw("--" + key);
    if (option == nullptr) {
      statement.Refuse(fmt::format("unknown key {}; expected `key = value`, with a flag of --help",
                                   model::Quote(key)));
    }
    const bool is_switch = option->get_expected_min() == 0;
    if (is_switch ? Unquoted(statement.value()).empty() : !statement.has_value()) {
      statement.Refuse(key + " has no value");
    }
    const bool repeats = option->get_items_expected_max() > 1;
    auto item = std::ranges::find(items, key, &CLI::ConfigItem::name);
    if (item == items.end()) {
      item = items.insert(item, {.name = key});
    } else if (!repeats) {
      statement.Refuse(key + " is set twice");
    }
    if (repeats) {
      std::ranges::copy(Elements(statement.value()), std::back_inserter(item->inputs));
    } else {
      item->inputs = {Unquoted(statement.value())};
    }
  }

  std::vector<std::string> Elements(const std::string& value) const {
    // Such as [::1]:7420.
    const bool only_looks_like_list = value.starts_with('[') && !value.ends_with(']');
    std::istringstream line("list = " + (only_looks_like_list ? "[" + value + "]" : value));
    return ConfigBase::from_config(line).front().inputs;
  }

  const CLI::App& app_;
  TenantSettings& tenants_;
};

}  // namespace arrayd::server
