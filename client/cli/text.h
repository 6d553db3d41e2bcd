#pragma once

#include <chrono>
#include <string>

#include "client/src/text/text.h"

// Text for people, in the locale's encoding.
namespace arrayd::cli {

using text::FormatBytes;
using text::FormatCount;
using text::FormatPercent;
using text::Plain;
using text::PlainMessage;
using text::Shorten;
using text::Width;
using text::Wrap;

// "3h05m".
std::string FormatDuration(std::chrono::nanoseconds duration);
std::string FormatBar(double fraction, int width);

}  // namespace arrayd::cli
