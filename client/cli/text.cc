#include "client/cli/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace arrayd::cli {

std::string FormatDuration(std::chrono::nanoseconds duration) {
  const int64_t seconds = std::max<int64_t>(duration / std::chrono::seconds(1), 0);
  const int64_t minutes = seconds / 60;
  const int64_t hours = minutes / 60;
  if (minutes == 0) return fmt::format("{}s", seconds);
  if (hours == 0) return fmt::format("{}m{:02}s", minutes, seconds % 60);
  if (hours < 24) return fmt::format("{}h{:02}m", hours, minutes % 60);
  return fmt::format("{}d{:02}h", hours / 24, hours % 24);
}

std::string FormatBar(double fraction, int width) {
  const int64_t filled = std::lround(std::clamp(fraction, 0.0, 1.0) * width);
  std::string bar;
  for (int i = 0; i < width; ++i) {
    bar += i < filled ? (text::IsUtf8() ? "█" : "#") : (text::IsUtf8() ? "░" : ".");
  }
  return bar;
}

}  // namespace arrayd::cli
