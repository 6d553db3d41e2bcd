#include "tests/gpusim/ptx/lexer.h"

#include <string>

#include "tests/gpusim/fault.h"

namespace arrayd::gpusim {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool StartsName(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

}  // namespace

bool Lexer::AtName() const { return !token_.empty() && StartsName(token_[0]); }
bool Lexer::AtNumber() const { return !token_.empty() && IsDigit(token_[0]); }

std::string_view Lexer::Take() {
  SkipBlanksAndComments();
  const size_t begin = position_;
  const char first = At(begin);
  if (begin < text_.size()) ++position_;
  if (first == '"') {
    SkipPast("\"");
  } else if (first == '.') {
    SkipWord();
  } else if (StartsName(first) || IsDigit(first)) {
    for (SkipWord(); At(position_) == '.'; SkipWord()) ++position_;
  }
  const std::string_view taken = token_;
  token_ = text_.substr(begin, position_ - begin);
  return taken;
}

bool Lexer::TakeIf(std::string_view token) {
  if (token_ != token) return false;
  Take();
  return true;
}

void Lexer::Expect(std::string_view token) {
  if (!TakeIf(token)) Reject(token);
}

void Lexer::SkipLine() {
  SkipPast("\n");
  Take();
}

void Lexer::Reject(std::string_view expected) const {
  Fail(CUDA_ERROR_INVALID_PTX, "line %d: expected %s, found `%s`", line_,
       std::string(expected).c_str(), std::string(token_).c_str());
}

void Lexer::SkipPast(std::string_view terminator) {
  const size_t found = text_.find(terminator, position_);
  const size_t end = found == std::string_view::npos ? text_.size() : found + terminator.size();
  for (; position_ < end; ++position_) line_ += text_[position_] == '\n';
}

void Lexer::SkipBlanksAndComments() {
  while (true) {
    const char c = At(position_);
    if (c == '\n' || (c == '/' && At(position_ + 1) == '/')) {
      SkipPast("\n");
    } else if (c == '/' && At(position_ + 1) == '*') {
      SkipPast("*/");
    } else if (c == ' ' || c == '\t' || c == '\r') {
      ++position_;
    } else {
      return;
    }
  }
}

void Lexer::SkipWord() {
  while (true) {
    const char c = At(position_);
    if (c == ':' && At(position_ + 1) == ':') {
      position_ += 2;
    } else if (StartsName(c) || IsDigit(c)) {
      ++position_;
    } else {
      return;
    }
  }
}

}  // namespace arrayd::gpusim
