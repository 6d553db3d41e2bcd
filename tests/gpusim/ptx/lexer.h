#pragma once

#include <string_view>

namespace arrayd::gpusim {

// Splits PTX into names (an opcode keeps its modifiers), directives, numbers, strings and single
// punctuation marks. The token is empty at the end of the text.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { Take(); }

  std::string_view token() const { return token_; }
  int line() const { return line_; }
  bool AtName() const;
  bool AtNumber() const;

  std::string_view Take();
  bool TakeIf(std::string_view token);
  void Expect(std::string_view token);
  void SkipLine();
  [[noreturn]] void Reject(std::string_view expected) const;

 private:
  char At(size_t position) const { return position < text_.size() ? text_[position] : '\0'; }
  void SkipPast(std::string_view terminator);
  void SkipBlanksAndComments();
  void SkipWord();

  std::string_view text_;
  std::string_view token_;
  size_t position_ = 0;
  int line_ = 1;
};

}  // namespace arrayd::gpusim
