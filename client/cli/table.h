#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/terminal.h"

namespace arrayd::cli {

class Table {
 public:
  enum Kind {
    kName,  // Anyone's text: it is escaped, and shortened if the table is too wide.
    kWord,
    kNumber,
  };
  struct Column {
    std::string heading;
    Kind kind;
  };
  struct Cell {
    // NOLINTNEXTLINE(google-explicit-constructor)
    Cell(std::string text, Style style = Style::kPlain) : text(std::move(text)), style(style) {}

    std::string text;
    Style style;
  };

  explicit Table(std::vector<Column> columns);

  void Add(std::vector<Cell> row);
  int size() const { return static_cast<int>(rows_.size()) - 1; }
  // Keeps the first `count` rows.
  void Keep(int count);

  // Fits the standard output's terminal, if there is one. The headings come first.
  std::vector<std::string> Lines() const;

 private:
  std::vector<int> Widths(std::optional<Screen> screen) const;

  std::vector<Column> columns_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace arrayd::cli
