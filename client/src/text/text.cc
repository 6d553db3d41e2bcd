#include "client/src/text/text.h"

#include <fmt/core.h>
#include <langinfo.h>

#include <algorithm>
#include <cwchar>
#include <sstream>

namespace arrayd::text {
namespace {

// The locale calls these printable, but they show nothing or reorder what follows.
bool IsInvisible(wchar_t c) {
  return c == 0xad || c == 0x61c || (c >= 0x200b && c <= 0x200f) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2060 && c <= 0x206f) || c == 0xfeff || (c >= 0xe0000 && c <= 0xe007f);
}

struct Character {
  std::string_view bytes;
  int width;  // Negative if it must not be shown.
};

Character TakeCharacter(std::string_view& text) {
  std::mbstate_t state{};
  wchar_t wide = 0;
  const size_t size = std::mbrtowc(&wide, text.data(), text.size(), &state);
  const bool valid = size > 0 && size <= text.size();
  const Character taken{text.substr(0, valid ? size : 1),
                        valid && !IsInvisible(wide) ? wcwidth(wide) : -1};
  text.remove_prefix(taken.bytes.size());
  return taken;
}

std::string Escape(std::string_view text, bool is_message) {
  std::string plain;
  while (!text.empty()) {
    const auto [bytes, width] = TakeCharacter(text);
    if (bytes == "\n" || bytes == "\\") {
      plain += is_message ? bytes : bytes == "\n" ? "\\n" : "\\\\";
    } else if (width >= 0) {
      plain += bytes;
    } else {
      for (const unsigned char byte : bytes) plain += fmt::format("\\x{:02x}", byte);
    }
  }
  return plain;
}

}  // namespace

bool IsUtf8() { return std::string_view(nl_langinfo(CODESET)) == "UTF-8"; }

std::string Plain(std::string_view text) { return Escape(text, /*is_message=*/false); }

std::string PlainMessage(std::string_view text) { return Escape(text, /*is_message=*/true); }

int Width(std::string_view text) {
  int width = 0;
  while (!text.empty()) width += std::max(TakeCharacter(text).width, 0);
  return width;
}

std::string Shorten(std::string_view text, int width) {
  if (Width(text) <= width) return std::string(text);
  if (width <= 0) return "";
  std::string kept;
  while (true) {
    const Character next = TakeCharacter(text);
    width -= std::max(next.width, 0);
    if (width < 1) return kept + (IsUtf8() ? "…" : "~");
    kept += next.bytes;
  }
}

std::vector<std::string> Wrap(std::string_view text, int width) {
  std::vector<std::string> lines;
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word;) {
    if (lines.empty() || Width(lines.back()) + 1 + Width(word) > width) {
      lines.push_back(word);
    } else {
      lines.back() += ' ' + word;
    }
  }
  return lines;
}

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double value = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; value >= 999.5; ++prefix) value /= 1024;
  return fmt::format("{:.{}f} {}iB", value, value < 99.95 ? 1 : 0, *prefix);
}

std::string FormatCount(double count) {
  if (count < 999.5) return fmt::format("{:.0f}", count);
  const char* prefix = "kMGTPE";
  for (count /= 1000; count >= 999.5 && *prefix != 'E'; ++prefix) count /= 1000;
  return fmt::format("{:.{}f}{}", count, count < 99.95 ? 1 : 0, *prefix);
}

std::string FormatPercent(double fraction) { return fmt::format("{:.0f}%", 100 * fraction); }

}  // namespace arrayd::text
