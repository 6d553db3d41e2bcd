#pragma once

#include <chrono>
#include <clocale>
#include <cstdint>
#include <string>
#include <string_view>

namespace arrayd::client {

// "12.3 ms".
std::string FormatTime(std::chrono::nanoseconds time);
// "1 read" or "12,000 reads".
std::string Counted(int64_t count, std::string_view noun);

// Anyone's text on one line, with escapes for all that is not printable.
std::string OneLine(std::string_view text);

// While it lives, this thread's functions of text work in UTF-8, whatever the program's locale.
class Utf8Scope {
 public:
  Utf8Scope();
  Utf8Scope(const Utf8Scope&) = delete;
  Utf8Scope& operator=(const Utf8Scope&) = delete;
  ~Utf8Scope();

 private:
  const locale_t outer_;
};

}  // namespace arrayd::client
