#include "client/src/profile/wording.h"

#include <fmt/core.h>

#include "client/src/text/text.h"

namespace arrayd::client {
namespace {

locale_t Utf8Locale() {
  static const locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  return locale;
}

}  // namespace

std::string FormatTime(std::chrono::nanoseconds time) {
  auto value = static_cast<double>(time.count());
  if (value < 999.5) return fmt::format("{} ns", time.count());
  std::string_view unit;
  for (const std::string_view next : {"us", "ms", "s"}) {
    if (value < 999.5) break;
    value /= 1000;
    unit = next;
  }
  return fmt::format("{:.{}f} {}", value, value < 99.95 ? 1 : 0, unit);
}

std::string Counted(int64_t count, std::string_view noun) {
  std::string digits = std::to_string(count);
  for (auto end = std::ssize(digits) - 3; end > 0; end -= 3)
    digits.insert(digits.begin() + end, ',');
  return fmt::format("{} {}{}", digits, noun, count == 1 ? "" : "s");
}

// Source code reads better if its backslashes stay single.
std::string OneLine(std::string_view text) {
  std::string line;
  for (const char c : text::PlainMessage(text)) line += c == '\n' ? "\\n" : std::string(1, c);
  return line;
}

Utf8Scope::Utf8Scope() : outer_(uselocale(Utf8Locale())) {}

Utf8Scope::~Utf8Scope() { uselocale(outer_); }

}  // namespace arrayd::client
