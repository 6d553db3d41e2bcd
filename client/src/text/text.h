#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Text for people, in the locale's encoding.
namespace arrayd::text {

bool IsUtf8();

// Anyone's text on one line, with escapes such as \x1b for all that a terminal would act on or
// hide.
std::string Plain(std::string_view text);
// The same for a message, which keeps its lines and the escapes that it has already.
std::string PlainMessage(std::string_view text);

// These take plain text, and count a terminal's columns.
int Width(std::string_view text);
// Ends in an ellipsis if it had to be cut.
std::string Shorten(std::string_view text, int width);
// Breaks only between words, so that a long path can still be copied.
std::vector<std::string> Wrap(std::string_view text, int width);

// "1.5 GiB", which model::ParseSize reads back.
std::string FormatBytes(int64_t bytes);
// "12.3k".
std::string FormatCount(double count);
std::string FormatPercent(double fraction);

}  // namespace arrayd::text
