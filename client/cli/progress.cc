#include "client/cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "client/cli/terminal.h"
#include "client/cli/text.h"

namespace arrayd::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{100};
constexpr int kWidestBar = 50;

}  // namespace

ProgressBar::ProgressBar(std::string_view label) : label_(Plain(label)) {}

ProgressBar::~ProgressBar() {
  if (drawn_) Tell("\n");
}

void ProgressBar::Update(int64_t done, int64_t total) {
  const Clock::time_point now = Clock::now();
  if (drawn_ && done < total && now - *drawn_ < kRedrawInterval) return;
  const std::optional<Screen> screen = ScreenOf(STDERR_FILENO);
  if (!screen) return;
  drawn_ = now;

  const Clock::duration elapsed = std::max(now - started_, Clock::duration(1));
  const double fraction = total > 0 ? static_cast<double>(done) / total : 1;
  const double seconds = std::chrono::duration<double>(elapsed).count();
  std::string time;
  if (done == total && elapsed < std::chrono::seconds(10)) {
    time = fmt::format("in {:.1f}s", seconds);
  } else if (done == total) {
    time = "in " + FormatDuration(elapsed);
  } else if (done > 0) {
    const Clock::duration left(static_cast<int64_t>(elapsed.count() * (1 - fraction) / fraction));
    time = FormatDuration(std::chrono::ceil<std::chrono::seconds>(left)) + " left";
  }
  const std::string figures =
      fmt::format(" {:>3}% of {}  {:>8}/s  {:<11}", static_cast<int>(100 * fraction),
                  FormatBytes(total), FormatBytes(static_cast<int64_t>(done / seconds)), time);
  // Writing the last column would make some terminals wrap.
  const int columns = screen->columns - 1;
  const int room = columns - Width(figures);
  const std::string label = Shorten(label_, room / 2);
  const std::string bar = FormatBar(fraction, std::min(room - Width(label) - 1, kWidestBar));
  Tell(fmt::format("\r{}\x1b[K", Shorten(label + ' ' + bar + figures, columns)));
}

}  // namespace arrayd::cli
