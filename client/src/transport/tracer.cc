#include "client/src/transport/tracer.h"

#include <algorithm>
#include <string_view>

namespace arrayd::client {

// Hashing all of it would take as long as the upload.
void Tracer::NoteUpload(std::span<const std::byte> data) {
  constexpr size_t kSamples = 32, kSampleBytes = 64, kMostKept = 1 << 16;
  const std::string_view bytes(reinterpret_cast<const char*>(data.data()), data.size());
  size_t hash = bytes.size();
  const size_t stride = std::max(bytes.size() / kSamples, kSampleBytes);
  for (size_t start = 0; start < bytes.size(); start += stride) {
    hash = hash * 31 + std::hash<std::string_view>()(bytes.substr(start, kSampleBytes));
  }
  if (uploaded_.size() == kMostKept) uploaded_.clear();
  if (uploaded_.insert(hash).second) return;
  Site& site = At(Here().site);
  ++site.repeated_uploads;
  site.repeated_bytes += std::ssize(data);
}

Tracer::Waiting Tracer::BeginWait(Wait kind) {
  const uint32_t site = Here().site;
  At(site);
  return {site, kind == Wait::kRead && is_counting_ ? Wait::kCount : kind, Clock::now()};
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
