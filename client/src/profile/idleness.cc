#include "client/src/profile/idleness.h"

#include <algorithm>
#include <limits>

namespace arrayd::client {
namespace {

using Span = model::Timeline::Span;

struct Window {
  int64_t begin = std::numeric_limits<int64_t>::max();
  int64_t end = 0;
};

// How long one track has been busy, at any moment.
class BusyClock {
 public:
  explicit BusyClock(const std::vector<Span>& spans) : spans_(spans) {
    for (const Span& span : spans) before_.push_back(before_.back() + span.busy);
  }

  int64_t At(int64_t time) const {
    const auto open = std::ranges::upper_bound(spans_, time, {}, &Span::end);
    const int64_t ended = before_[open - spans_.begin()];
    if (open == spans_.end() || time <= open->begin) return ended;
    const double share = static_cast<double>(time - open->begin) / open->length;
    return ended + static_cast<int64_t>(share * open->busy);
  }

 private:
  const std::vector<Span>& spans_;
  std::vector<int64_t> before_ = {0};
};

}  // namespace

std::vector<Nanoseconds> IdleBetweenWaits(const Findings& findings) {
  std::vector<Window> windows(findings.lines.size());
  std::vector<BusyClock> clocks;
  for (const auto& [track, spans] : findings.timeline.tracks()) {
    if (track.activity != model::Timeline::Activity::kWaits) {
      clocks.emplace_back(spans);
      continue;
    }
    for (const Span& span : spans) {
      Window& window = windows[findings.subjects[span.subject].line];
      window.begin = std::min(window.begin, span.begin + span.length / span.count);
      window.end = std::max(window.end, span.end());
    }
  }
  std::vector<Nanoseconds> idle;
  for (Window window : windows) {
    // All its waits may have been joined into those of other lines.
    if (window.end == 0) window = {0, findings.duration.count()};
    int64_t time = window.end - window.begin;
    for (const BusyClock& clock : clocks) time -= clock.At(window.end) - clock.At(window.begin);
    idle.emplace_back(std::max<int64_t>(time, 0));
  }
  return idle;
}

}  // namespace arrayd::client
