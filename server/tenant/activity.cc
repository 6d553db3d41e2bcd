#include "server/tenant/activity.h"

#include <algorithm>

namespace arrayd::tenant {
namespace {

void Include(Count& total, const Count& part) { total += part.value(); }

void Include(Counts::Moves& total, const Counts::Moves& part) {
  Include(total.times, part.times);
  Include(total.bytes, part.bytes);
}

void Include(Counts::OnDevice& total, const Counts::OnDevice& part) {
  Include(total.kernels, part.kernels);
  Include(total.fused_operations, part.fused_operations);
  Include(total.uploads, part.uploads);
  Include(total.downloads, part.downloads);
  Include(total.from_other_devices, part.from_other_devices);
}

template <class Range>
void IncludeEach(Range& totals, const Range& parts) {
  for (size_t i = 0; i < totals.size(); ++i) Include(totals[i], parts[i]);
}

}  // namespace

void Counts::NoteAnswer(std::chrono::nanoseconds latency, const absl::Status& status) {
  const auto& bounds = kLatencyBoundsMicroseconds;
  const int64_t microseconds = std::chrono::ceil<std::chrono::microseconds>(latency).count();
  answers[std::ranges::lower_bound(bounds, microseconds) - bounds.begin()] += 1;
  latency_nanoseconds += latency.count();
  if (!status.ok()) NoteError(status);
}

void Counts::Add(const Counts& other) {
  IncludeEach(devices, other.devices);
  Include(operations, other.operations);
  IncludeEach(errors, other.errors);
  IncludeEach(answers, other.answers);
  Include(latency_nanoseconds, other.latency_nanoseconds);
}

Activity::Meter::Meter(Activity& activity) : activity_(activity) {
  const std::lock_guard lock(activity.mutex_);
  counts_ = activity.open_.emplace(activity.open_.end(), activity.places_);
}

Activity::Meter::~Meter() {
  const std::lock_guard lock(activity_.mutex_);
  activity_.ended_.Add(*counts_);
  activity_.open_.erase(counts_);
}

void Activity::AddTo(Counts& total) const {
  const std::lock_guard lock(mutex_);
  total.Add(ended_);
  for (const Counts& session : open_) total.Add(session);
}

}  // namespace arrayd::tenant
