#include "client/src/transport/tracer.h"

#include <algorithm>

namespace arrayd::client {

Tracer::Waiting Tracer::BeginWait(Wait kind) {
  const uint32_t site = locator_.Here();
  At(site);
  return {site, kind, Clock::now()};
}

void Tracer::EndWait(const Waiting& waiting) {
  using std::chrono::nanoseconds;
  const int64_t length = nanoseconds(Clock::now() - waiting.begin).count();
  const auto kind = static_cast<uint32_t>(waiting.kind);
  Tally& tally = sites_[waiting.site].waits[kind];
  ++tally.count;
  tally.nanoseconds += length;
  const model::Timeline::Span span{waiting.site * kKindsOfWait + kind,
                                   nanoseconds(waiting.begin - began_).count(), length};
  // Threads that shared a track would push each other's spans aside.
  constexpr size_t kMostThreadsShown = 64;
  const auto found = std::ranges::find(threads_, std::this_thread::get_id());
  const auto lane = static_cast<uint32_t>(found - threads_.begin());
  if (lane == kMostThreadsShown) return;
  if (found == threads_.end()) threads_.push_back(std::this_thread::get_id());
  timeline_.Add({.activity = model::Timeline::Activity::kWaits, .lane = lane}, span);
}

Tracer::Site& Tracer::At(uint32_t site) {
  if (site >= sites_.size()) sites_.resize(site + 1);
  return sites_[site];
}

}  // namespace arrayd::client
