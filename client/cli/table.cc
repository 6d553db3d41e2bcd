#include "client/cli/table.h"

#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "client/cli/text.h"

namespace arrayd::cli {
namespace {

constexpr int kGap = 2;
constexpr int kNarrowestName = 6;

}  // namespace

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), rows_(1) {
  for (const Column& column : columns_) rows_[0].emplace_back(column.heading, Style::kBold);
}

void Table::Add(std::vector<Cell> row) {
  for (size_t i = 0; i < row.size(); ++i) {
    if (columns_[i].kind == kName) row[i].text = Plain(row[i].text);
  }
  rows_.push_back(std::move(row));
}

void Table::Keep(int count) { rows_.resize(1 + std::clamp(count, 0, size())); }

std::vector<int> Table::Widths(std::optional<Screen> screen) const {
  std::vector<int> widths(columns_.size());
  for (const std::vector<Cell>& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Width(row[i].text));
  }
  if (!screen) return widths;
  const int total = std::reduce(widths.begin(), widths.end()) + kGap * (std::ssize(widths) - 1);
  for (int excess = total - screen->columns; excess > 0; --excess) {
    int* widest = nullptr;
    for (size_t i = 0; i < widths.size(); ++i) {
      if (columns_[i].kind == kName && widths[i] > (widest ? *widest : kNarrowestName)) {
        widest = &widths[i];
      }
    }
    if (widest == nullptr) break;
    --*widest;
  }
  return widths;
}

std::vector<std::string> Table::Lines() const {
  const std::optional<Screen> screen = ScreenOf(STDOUT_FILENO);
  const std::vector<int> widths = Widths(screen);
  std::vector<std::string> lines;
  for (const std::vector<Cell>& row : rows_) {
    std::string& line = lines.emplace_back();
    int end = -kGap;
    for (size_t i = 0; i < row.size(); ++i) {
      end += kGap + widths[i];
      // On a narrow screen the last columns go, since half a number would mislead.
      if (screen && end > screen->columns && i > 0) break;
      const std::string text = Shorten(row[i].text, widths[i]);
      const std::string padding(widths[i] - Width(text), ' ');
      const std::string styled = text.empty() ? text : Styled(row[i].style, text);
      line += columns_[i].kind == kNumber ? padding + styled : styled + padding;
      line.append(kGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

}  // namespace arrayd::cli
