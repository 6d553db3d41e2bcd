#include "proto/model/timeline.h"

#include <algorithm>
#include <cstdlib>

namespace arrayd::model {

void Timeline::Add(Track track, Span span) {
  std::vector<Span>& spans = tracks_[track];
  span.length = std::max<int64_t>(span.length, 1);
  if (!spans.empty()) {
    span.begin = std::max(span.begin, spans.back().end());
    if (Join(spans.back(), span)) return;
  }
  spans.push_back(span);
  if (++size_ <= kMostSpans) return;
  constexpr int64_t kFirstGrain = 1000;
  while (size_ > kMostSpans / 4 * 3) Coarsen(std::max(2 * grain_, kFirstGrain));
}

void Timeline::Coarsen(int64_t grain) {
  grain_ = std::max(grain_, grain);
  size_ = 0;
  for (auto& [track, spans] : tracks_) {
    size_t kept = 0;
    for (const Span& span : spans) {
      if (kept == 0 || !Join(spans[kept - 1], span)) spans[kept++] = span;
    }
    spans.resize(kept);
    if (kept < spans.capacity() / 4) spans.shrink_to_fit();
    size_ += kept;
  }
}

// The subject is chosen by a running vote, which one with more than half of the time always wins.
bool Timeline::Join(Span& last, const Span& next) const {
  if (next.end() - last.begin > grain_) return false;
  last.length = next.end() - last.begin;
  last.count += next.count;
  last.busy += next.busy;
  last.lead += last.subject == next.subject ? next.lead : -next.lead;
  if (last.lead < 0) last.subject = next.subject;
  last.lead = std::abs(last.lead);
  return true;
}

}  // namespace arrayd::model
