#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "client/src/profile/views.h"
#include "client/src/profile/wording.h"
#include "client/src/text/text.h"

namespace arrayd::client {
namespace {

using Line = Findings::Line;
using text::FormatBytes;
using text::Shorten;
using text::Width;

constexpr int kNarrowest = 80;
constexpr int kWidest = 200;
// For the source lines, beside a heading and the advice.
constexpr size_t kMostRows = 22;
constexpr size_t kMostWorkShown = 2;
constexpr std::string_view kIndent = "    ";

using Cells = std::array<std::string, 7>;
constexpr std::array kCellWidths = {7, 7, 8, 9, 9, 9, 7};

Cells CellsOf(const ProfileLine& line) {
  const auto time = [](Nanoseconds each) { return each.count() > 0 ? FormatTime(each) : "-"; };
  const auto bytes = [](int64_t each) { return each > 0 ? FormatBytes(each) : "-"; };
  const auto launches = static_cast<double>(line.kernels + line.small_steps);
  return {launches > 0 ? text::FormatCount(launches) : "-",
          time(line.device_time),
          bytes(line.bytes),
          line.bandwidth ? text::FormatPercent(*line.bandwidth) : "-",
          time(line.compile_time),
          bytes(line.uploaded_bytes + line.downloaded_bytes + line.copied_bytes),
          time(line.wait_time)};
}

class TableWriter {
 public:
  TableWriter(const Findings& findings, int width)
      : findings_(findings), width_(width), gap_(width < 96 ? 1 : 2) {
    for (const int cell : kCellWidths) label_width_ -= gap_ + cell;
  }

  std::string Run() && {
    AddParagraph(Summary(findings_));
    if (!findings_.lines.empty()) AddLines();
    const auto pending = std::ranges::find_if(findings_.lines, &Line::pending);
    if (pending != findings_.lines.end()) {
      AddParagraph(
          fmt::format("Nothing had needed the result of {} by the end, so it is not computed here. "
                      "To include it, "
                      "call synchronize() before the profile ends.",
                      pending->label));
    }
    AddParagraph(findings_.advice.text);
    return fmt::to_string(fmt::join(rows_, "\n"));
  }

 private:
  void AddParagraph(std::string_view paragraph) {
    if (!rows_.empty()) rows_.emplace_back();
    for (const std::string& row : text::Wrap(OneLine(paragraph), width_)) {
      rows_.push_back(Shorten(row, width_));
    }
  }

  // The costliest that fit, and in any case the one that the advice names.
  void AddLines() {
    rows_.emplace_back();
    rows_.push_back(
        Row("  Line", "",
            {"Kernels", "Device", "Bytes", "Bandwidth", "Compiling", "Transfers", "Waits"}));
    const std::optional<size_t> advised = findings_.advice.line;
    size_t used = advised ? RowsOf(*advised).size() : 0;
    std::vector<size_t> rest;
    for (size_t position = 0; position < findings_.lines.size(); ++position) {
      std::vector<std::string> rows;
      if (position == advised || rest.empty()) rows = RowsOf(position);
      if (position != advised) used += rows.size();
      if (position == advised || (rest.empty() && used <= kMostRows)) {
        rows_.insert(rows_.end(), rows.begin(), rows.end());
      } else {
        rest.push_back(position);
      }
    }
    if (rest.empty()) return;
    rows_.push_back(
        Row("  " + Counted(std::ssize(rest), "other line"), "", CellsOf(findings_.Sum(rest))));
  }

  // `name` is cut if need be, and `number` never.
  std::string Row(std::string_view name, std::string_view number, const Cells& cells) const {
    std::string row = Shorten(name, label_width_ - Width(number)) + std::string(number);
    row.append(std::max(label_width_ - Width(row), 0), ' ');
    for (size_t i = 0; i < cells.size(); ++i)
      row += fmt::format("{:>{}}", cells[i], gap_ + kCellWidths[i]);
    return row;
  }

  std::vector<std::string> RowsOf(size_t position) const {
    const Line& line = findings_.lines[position];
    const std::string label =
        (position == findings_.advice.line ? "> " : "  ") + OneLine(line.label);
    const size_t colon = line.file.empty() ? label.size() : label.rfind(':');
    std::vector rows = {Row(label.substr(0, colon), label.substr(colon), CellsOf(line))};
    const int room = width_ - Width(kIndent);
    const auto add = [&](std::string_view row) {
      rows.push_back(std::string(kIndent) + Shorten(row, room));
    };
    if (!line.source.empty()) add(OneLine(line.source));
    for (size_t i = 0; i < std::min(line.work.size(), kMostWorkShown); ++i) {
      const std::string what = "- " + OneLine(Describe(line.work[i], line));
      const std::string why = "ends: " + OneLine(line.work[i].ending);
      if (Width(what) + 2 + Width(why) <= room) {
        add(fmt::format("{}; {}", what, why));
      } else {
        add(what);
        add("  " + why);
      }
    }
    if (line.work.size() > kMostWorkShown) {
      add(fmt::format("- and {} of kernel",
                      Counted(std::ssize(line.work) - kMostWorkShown, "other kind")));
    }
    if (const std::string traffic = DescribeTraffic(line); !traffic.empty()) add("- " + traffic);
    return rows;
  }

  std::string Describe(const ProfileWork& work, const Line& line) const {
    constexpr size_t kMostNamed = 6;
    const auto list = [](std::vector<std::string> items, size_t most) {
      if (items.size() > most) items.resize(most), items.emplace_back("...");
      return fmt::to_string(fmt::join(items, ", "));
    };
    std::string what = list(work.operations, kMostNamed);
    if (line.work.size() > 1) what = fmt::format("{}: {}", Counted(work.count, "time"), what);
    if (work.device != findings_.devices[0]) what += " on " + work.device;
    if (!work.fused_lines.empty()) what += ", fused with " + list(work.fused_lines, kMostNamed / 2);
    return what;
  }

  static std::string DescribeTraffic(const Line& line) {
    std::vector<std::string> parts;
    if (line.uploads > 0) parts.push_back(Counted(line.uploads, "upload"));
    if (line.downloads > 0) parts.push_back(Counted(line.downloads, "read"));
    if (line.cached_reads > 0) parts.push_back(Counted(line.cached_reads, "cached read"));
    if (line.copies > 0) parts.push_back(Counted(line.copies, "move") + " between devices");
    if (line.pending > 0) parts.push_back(Counted(line.pending, "result") + " not computed yet");
    return fmt::to_string(fmt::join(parts, ", "));
  }

  const Findings& findings_;
  const int width_;
  const int gap_;
  int label_width_ = width_;
  std::vector<std::string> rows_;
};

}  // namespace

std::string Summary(const Findings& findings) {
  const std::string start = "Profile of " + FormatTime(findings.duration);
  if (findings.lines.empty())
    return start + (findings.loss.empty() ? ": the session did no work." : ".");
  const ProfileLine total = findings.Total();
  return fmt::format("{}: {}{}, {} of device time, {} of waits.", start,
                     Counted(total.kernels, "kernel"),
                     total.small_steps > 0 ? ", " + Counted(total.small_steps, "small step") : "",
                     FormatTime(total.device_time), FormatTime(total.wait_time));
}

std::string Table(const Findings& findings, int width) {
  const Utf8Scope utf8;
  return TableWriter(findings, std::clamp(width, kNarrowest, kWidest)).Run();
}

}  // namespace arrayd::client
