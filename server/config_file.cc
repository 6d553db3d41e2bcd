// CLI11 reads the lines. It gets one at a time, because it numbers none, merges a repeated key
// into the one before, and lets a list without its end swallow the rest of the file.
#include "server/config_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include <CLI/Config.hpp>
#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "proto/model/error.h"
#include "proto/model/quote.h"

namespace arrayd::server {
namespace {

// Turns a feature of the reader off, as no line has it.
constexpr char kNever = '\n';

// CLI11 would also take a # between quotes for a comment.
std::vector<std::string> LinesWithoutComments(std::string text) {
  const RE2 quoted_or_comment(R"((\B"[^"\n]*"|\B'[^'\n]*')|(?m:#|^;|[ \t];).*)", RE2::Latin1);
  RE2::GlobalReplace(&text, quoted_or_comment, "\\1");
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (std::string& line : lines) absl::StripAsciiWhitespace(&line);
  return lines;
}

std::vector<CLI::ConfigItem> Read(const std::string& line, bool as_list) {
  CLI::ConfigBase reader;
  reader.comment(kNever)->parentSeparator(kNever);
  if (!as_list) reader.arrayBounds(kNever, kNever);
  std::istringstream input(line);
  return reader.from_config(input);
}

absl::StatusOr<std::string> TenantOf(const std::string& heading) {
  const std::vector<CLI::ConfigItem> items = Read(heading, /*as_list=*/false);
  if (!items.empty() && !items.front().parents.empty()) {
    absl::string_view rest = items.front().parents.front();
    if (absl::ConsumePrefix(&rest, "tenant.")) {
      std::string name(rest);
      if (!CLI::detail::remove_quotes(name).starts_with('"')) return name;
    }
  }
  return absl::InvalidArgumentError(model::Quote(heading) +
                                    " is not [tenant.NAME] or [tenant.\"NAME\"]");
}

// `setting` is the one before, whose section goes on.
absl::Status ParseLine(const std::string& line, Setting& setting) {
  if (absl::StrContains(line, "\u00A0")) {
    return absl::InvalidArgumentError("it has a no-break space; type an ordinary one");
  }
  setting.key.clear();
  if (line.starts_with('[')) {
    setting.tenant.reset();
    if (absl::EqualsIgnoreCase(line, "[default]")) return absl::OkStatus();
    ARRAYD_ASSIGN_OR_RETURN(setting.tenant, TenantOf(line));
    return absl::OkStatus();
  }
  const std::vector<CLI::ConfigItem> items = Read(line, /*as_list=*/false);
  if (items.empty() || items.front().name.empty()) {
    return absl::InvalidArgumentError(model::Quote(line) + " is not `key = value`");
  }
  setting.key = items.front().name;
  setting.value = items.front().inputs.front();
  if (RE2::PartialMatch(setting.value, "^[\"'“”‘’]")) {
    return absl::InvalidArgumentError(setting.key + " needs a pair of plain quotes, or none");
  }
  // Such as [::1]:7420.
  const bool only_looks_like_list = setting.value.starts_with('[') && !line.ends_with(']');
  setting.elements = only_looks_like_list ? std::vector{setting.value}
                                          : Read(line, /*as_list=*/true).front().inputs;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Setting>> ParseConfig(const std::string& text) {
  const std::vector<std::string> lines = LinesWithoutComments(text);
  const auto opened = [](const std::string& line) {
    return std::ranges::count(line, '[') - std::ranges::count(line, ']');
  };
  std::vector<Setting> settings;
  Setting setting;
  for (auto next = lines.begin(); next != lines.end();) {
    setting.line = static_cast<int>(next - lines.begin()) + 1;
    std::string line = *next++;
    if (line.empty()) continue;
    auto open = RE2::PartialMatch(line, R"(^[^=]*=\s*\[)") ? opened(line) : 0;
    for (; open > 0 && next != lines.end(); ++next) {
      open += opened(*next);
      line += *next;
    }
    ARRAYD_RETURN_IF_ERROR(model::InContext(
        fmt::format("line {}", setting.line),
        open > 0 ? absl::InvalidArgumentError("a list lacks its ]") : ParseLine(line, setting)));
    settings.push_back(setting);
  }
  return settings;
}

}  // namespace arrayd::server
