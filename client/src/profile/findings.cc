#include "client/src/profile/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <set>
#include <tuple>

namespace arrayd::client {
namespace {

using Activity = model::Timeline::Activity;
using Kind = model::WorkFigures::Kind;
using Line = Findings::Line;

// Less than this stays in a cache, and says nothing about the bandwidth.
constexpr int64_t kLeastBytesForBandwidth = 64 << 10;

void AddOnce(std::vector<std::string>& list, const std::string& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

class Gatherer {
 public:
  Gatherer(SourceLocator& locator, Findings& findings) : findings_(findings) {
    std::map<std::tuple<std::string, int, std::string>, size_t> known;
    lines_.resize(2);
    lines_[kEarlier].function = "(before the profile)";
    lines_[kOthers].function = "(further lines)";
    for (uint32_t site = 1; site <= locator.size(); ++site) {
      Line line;
      locator.Describe(site, line);
      const auto [found, is_new] = known.try_emplace(
          {line.file, line.line, line.file.empty() ? line.function : ""}, lines_.size());
      if (is_new) lines_.push_back(std::move(line));
      line_of_site_.push_back(found->second);
    }
    Label();
  }

  void Add(const model::ProfileReport& report, Nanoseconds offset) {
    for (const model::SiteFigures& site : report.sites) {
      Line& line = lines_[LineOf(site.site)];
      line.uploads += site.uploads.count;
      line.uploaded_bytes += site.uploads.bytes;
      line.downloads += site.downloads.count;
      line.downloaded_bytes += site.downloads.bytes;
      line.copies += site.copies.count;
      line.copied_bytes += site.copies.bytes;
      if (site.site != 0) line.pending += site.pending;
    }
    for (const model::WorkFigures& work : report.work) {
      Add(work, work.device < report.bandwidths.size() ? report.bandwidths[work.device] : 0);
    }
    AddSpans(report.timeline, 0, offset);
  }

  void Add(const Tracer& tracer) {
    static constexpr std::array<std::string_view, Tracer::kKindsOfWait> kNames = {
        "wait", "read", "upload", "wait for the daemon to catch up", "count of a mask"};
    const auto first_subject = static_cast<uint32_t>(findings_.subjects.size());
    for (uint32_t site = 0; site < tracer.sites().size(); ++site) {
      const Tracer::Site& figures = tracer.sites()[site];
      Line& line = lines_[LineOf(site)];
      line.cached_reads += figures.page_reads;
      line.client.repeated_uploads += figures.repeated_uploads;
      line.client.repeated_bytes += figures.repeated_bytes;
      for (uint32_t kind = 0; kind < Tracer::kKindsOfWait; ++kind) {
        const Tracer::Tally& tally = figures.waits[kind];
        line.client.waits[kind].count += tally.count;
        line.client.waits[kind].nanoseconds += tally.nanoseconds;
        line.waits += tally.count;
        line.wait_time += Nanoseconds(tally.nanoseconds);
        findings_.subjects.push_back({LineOf(site), std::string(kNames[kind])});
      }
    }
    AddSpans(tracer.timeline(), first_subject, {});
  }

  // Keeps the lines that have any figure.
  void Finish() && {
    std::vector<size_t> order;
    for (size_t i = 0; i < lines_.size(); ++i) {
      const Line& line = lines_[i];
      const int64_t events = line.uploads + line.downloads + line.copies + line.cached_reads +
                             line.waits + line.pending;
      if (events > 0 || !line.work.empty()) order.push_back(i);
    }
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
      return lines_[i].run_time + lines_[i].compile_time + lines_[i].wait_time;
    });
    std::vector<size_t> moved_to(lines_.size());
    for (const size_t i : order) {
      moved_to[i] = findings_.lines.size();
      Line& line = findings_.lines.emplace_back(std::move(lines_[i]));
      std::ranges::stable_sort(line.work, std::greater(), &ProfileWork::device_time);
      const Speed& speed = speeds_[i];
      if (speed.seconds > 0) line.bandwidth = speed.least_seconds / speed.seconds;
    }
    for (Findings::Subject& subject : findings_.subjects) subject.line = moved_to[subject.line];
  }

 private:
  static constexpr size_t kEarlier = 0;
  static constexpr size_t kOthers = 1;

  struct Speed {
    double seconds = 0;
    double least_seconds = 0;  // At the device's bandwidth.
  };

  size_t LineOf(uint32_t site) const {
    return site < line_of_site_.size() ? line_of_site_[site] : kOthers;
  }

  // A file is known by its name, and also by its folder's if it has a namesake.
  void Label() {
    std::map<std::string, std::set<std::string>> paths;
    for (const Line& line : lines_) {
      paths[std::filesystem::path(line.file).filename()].insert(line.file);
    }
    for (Line& line : lines_) {
      const std::filesystem::path path(line.file);
      std::filesystem::path name = path.filename();
      if (paths[name].size() > 1) name = path.parent_path().filename() / name;
      line.label =
          line.file.empty() ? line.function : fmt::format("{}:{}", name.string(), line.line);
      if (line.label.empty()) line.label = "(unknown)";
    }
  }

  void Add(const model::WorkFigures& work, double bandwidth) {
    const size_t position = LineOf(work.site);
    Line& line = lines_[position];
    ProfileWork described{.device = findings_.devices[work.device], .ending = work.ending};
    for (const model::WorkFigures::Part& part : work.parts) {
      AddOnce(described.operations, part.name);
      if (LineOf(part.site) != position)
        AddOnce(described.fused_lines, lines_[LineOf(part.site)].label);
    }
    if (LineOf(work.cause) != position)
      described.ending += " at " + lines_[LineOf(work.cause)].label;
    std::string name;
    for (const std::string& each : described.operations) name += (name.empty() ? "" : ", ") + each;
    findings_.subjects.push_back({position, std::move(name), described.ending});

    // In C++ each call on a line is a site, and their small steps belong together.
    const Texts operations = work.kind == Kind::kSmallSteps ? Texts() : described.operations;
    const auto [found, is_new] = alike_.try_emplace(
        {position, work.device, operations, described.fused_lines, described.ending},
        line.work.size());
    if (is_new) line.work.push_back(described);
    ProfileWork& alike = line.work[found->second];
    for (const std::string& each : described.operations) AddOnce(alike.operations, each);
    alike.count += work.count;
    alike.device_time += Nanoseconds(work.device_time);
    alike.bytes += work.bytes;

    (work.kind == Kind::kSmallSteps ? line.small_steps : line.kernels) += work.count;
    line.device_time += Nanoseconds(work.device_time);
    line.run_time += Nanoseconds(work.run_time);
    line.run_time_by_kind[work.kind] += Nanoseconds(work.run_time);
    line.bytes += work.bytes;
    line.compiles += work.compiles;
    line.compile_time += Nanoseconds(work.compile_time);
    if (bandwidth > 0 && work.count > 0 && work.bytes / work.count >= kLeastBytesForBandwidth) {
      speeds_[position].seconds += static_cast<double>(work.run_time) / 1e9;
      speeds_[position].least_seconds += static_cast<double>(work.bytes) / bandwidth;
    }
  }

  void AddSpans(const model::Timeline& timeline, uint32_t first_subject, Nanoseconds offset) {
    for (const auto& [track, spans] : timeline.tracks()) {
      for (model::Timeline::Span span : spans) {
        span.subject += first_subject;
        span.begin += offset.count();
        findings_.timeline.Add(track, span);
        findings_.duration = std::max(findings_.duration, Nanoseconds(span.end()));
      }
    }
  }

  using Texts = std::vector<std::string>;

  Findings& findings_;
  std::vector<Line> lines_;
  std::vector<size_t> line_of_site_ = {kEarlier};
  std::map<size_t, Speed> speeds_;
  // Positions in a line's work.
  std::map<std::tuple<size_t, uint32_t, Texts, Texts, std::string>, size_t> alike_;
};

}  // namespace

std::string Findings::TrackName(model::Timeline::Track track) const {
  if (track.activity == Activity::kWaits) {
    return track.lane == 0 ? "program waits" : fmt::format("thread {} waits", track.lane + 1);
  }
  std::string_view activity = track.activity == Activity::kKernels ? "kernels" : "compiling";
  if (track.activity == Activity::kSmallSteps) activity = "small steps";
  const std::string stream = track.lane == 0 ? "" : fmt::format(", stream {}", track.lane);
  return fmt::format("{} {}{}", devices[track.device], activity, stream);
}

ProfileLine Findings::Sum(const std::vector<size_t>& positions) const {
  ProfileLine sum;
  for (const size_t position : positions) {
    const Line& line = lines[position];
    sum.kernels += line.kernels;
    sum.small_steps += line.small_steps;
    sum.device_time += line.device_time;
    sum.run_time += line.run_time;
    sum.bytes += line.bytes;
    sum.compile_time += line.compile_time;
    sum.uploaded_bytes += line.uploaded_bytes;
    sum.downloaded_bytes += line.downloaded_bytes;
    sum.copied_bytes += line.copied_bytes;
    sum.wait_time += line.wait_time;
  }
  return sum;
}

ProfileLine Findings::Total() const {
  std::vector<size_t> all(lines.size());
  std::iota(all.begin(), all.end(), 0);
  return Sum(all);
}

void Gather(const Tracer& tracer, const model::ProfileReport& report, Nanoseconds offset,
            SourceLocator& locator, Findings& findings) {
  Gatherer gatherer(locator, findings);
  gatherer.Add(report, offset);
  gatherer.Add(tracer);
  std::move(gatherer).Finish();
}

}  // namespace arrayd::client
