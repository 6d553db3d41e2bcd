#include "proto/codec/profile.h"

#include <algorithm>

#include "arrayd/v1/profile.pb.h"
#include "proto/model/error.h"

namespace arrayd::codec {
namespace {

using model::Timeline;

// The largest of each takes about 100, 900 and 60 bytes.
constexpr int kSitesInAPage = 4096;
constexpr int kWorkInAPage = 512;
constexpr int kSpansInAPage = 2048;

// No sum of times up to this overflows, and no track has a higher number.
constexpr int64_t kLongestTime = int64_t{1} << 58;
constexpr uint32_t kMostStreams = 128;

void Put(model::Traffic traffic, v1::ProfileSite::Traffic& wire) {
  wire.set_count(traffic.count);
  wire.set_bytes(traffic.bytes);
}

model::Traffic Get(const v1::ProfileSite::Traffic& wire) { return {wire.count(), wire.bytes()}; }

void Put(const model::SiteFigures& site, v1::ProfileSite& wire) {
  wire.set_site(site.site);
  Put(site.uploads, *wire.mutable_uploads());
  Put(site.downloads, *wire.mutable_downloads());
  Put(site.copies, *wire.mutable_copies());
  wire.set_pending(site.pending);
}

void Put(const model::WorkFigures& work, v1::ProfileWork& wire) {
  wire.set_site(work.site);
  wire.set_device(work.device);
  wire.set_kind(static_cast<v1::ProfileWork::Kind>(work.kind));
  for (const model::WorkFigures::Part& part : work.parts) {
    v1::ProfileWork::Part& added = *wire.add_parts();
    added.set_name(part.name);
    added.set_site(part.site);
  }
  wire.set_ending(work.ending);
  wire.set_cause(work.cause);
  wire.set_count(work.count);
  wire.set_device_time(work.device_time);
  wire.set_run_time(work.run_time);
  wire.set_bytes(work.bytes);
  wire.set_compiles(work.compiles);
  wire.set_compile_time(work.compile_time);
}

model::WorkFigures Get(const v1::ProfileWork& wire) {
  using Kind = model::WorkFigures::Kind;
  const bool is_known = wire.kind() > 0 && wire.kind() <= v1::ProfileWork::Kind_MAX;
  model::WorkFigures work{.site = wire.site(),
                          .device = wire.device(),
                          .kind = is_known ? static_cast<Kind>(wire.kind()) : Kind::kKernel,
                          .ending = wire.ending(),
                          .cause = wire.cause(),
                          .count = wire.count(),
                          .device_time = wire.device_time(),
                          .run_time = wire.run_time(),
                          .bytes = wire.bytes(),
                          .compiles = wire.compiles(),
                          .compile_time = wire.compile_time()};
  for (const auto& part : wire.parts()) work.parts.push_back({part.name(), part.site()});
  return work;
}

void Put(Timeline::Track track, const Timeline::Span& span, v1::ProfileSpan& wire) {
  wire.set_activity(static_cast<v1::ProfileSpan::Activity>(track.activity));
  wire.set_device(track.device);
  wire.set_stream(track.lane);
  wire.set_work(span.subject);
  wire.set_begin(span.begin);
  wire.set_length(span.length);
  wire.set_count(span.count);
  wire.set_busy(span.busy);
}

}  // namespace

std::deque<std::string> EncodePages(const model::ProfileReport& report) {
  std::deque<std::string> pages;
  v1::ProfilePage page;
  const auto turn_page = [&] {
    pages.push_back(page.SerializeAsString());
    page.Clear();
  };
  page.set_began(report.began);
  page.mutable_bandwidths()->Add(report.bandwidths.begin(), report.bandwidths.end());
  for (const model::SiteFigures& site : report.sites) {
    if (page.sites_size() == kSitesInAPage) turn_page();
    Put(site, *page.add_sites());
  }
  for (const model::WorkFigures& work : report.work) {
    if (page.work_size() == kWorkInAPage) turn_page();
    Put(work, *page.add_work());
  }
  for (const auto& [track, spans] : report.timeline.tracks()) {
    for (const Timeline::Span& span : spans) {
      if (page.spans_size() == kSpansInAPage) turn_page();
      Put(track, span, *page.add_spans());
    }
  }
  turn_page();
  return pages;
}

absl::Status DecodePage(std::string_view bytes, size_t devices, model::ProfileReport& report) {
  const auto malformed = [] {
    return model::Error(model::ErrorKind::kInternal, "the daemon's report is malformed");
  };
  v1::ProfilePage page;
  if (!page.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return malformed();
  if (page.began() != 0) report.began = page.began();
  report.bandwidths.insert(report.bandwidths.end(), page.bandwidths().begin(),
                           page.bandwidths().end());
  for (const v1::ProfileSite& site : page.sites()) {
    report.sites.push_back({site.site(), Get(site.uploads()), Get(site.downloads()),
                            Get(site.copies()), site.pending()});
  }
  for (const v1::ProfileWork& work : page.work()) {
    if (work.device() >= devices) return malformed();
    report.work.push_back(Get(work));
  }
  for (const v1::ProfileSpan& span : page.spans()) {
    const auto [least, most] =
        std::minmax({span.begin(), span.length(), span.count(), span.busy()});
    if (span.device() >= devices || span.stream() >= kMostStreams ||
        span.work() >= report.work.size() || least < 0 || most > kLongestTime) {
      return malformed();
    }
    // A later release may know more activities.
    if (span.activity() <= 0 || span.activity() > v1::ProfileSpan::Activity_MAX) continue;
    report.timeline.Add(
        {static_cast<Timeline::Activity>(span.activity()), span.device(), span.stream()},
        {span.work(), span.begin(), span.length(), span.count(), span.busy()});
  }
  return absl::OkStatus();
}

}  // namespace arrayd::codec
