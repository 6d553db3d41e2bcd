#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "client/src/profile/views.h"
#include "client/src/profile/wording.h"
#include "client/src/text/text.h"

namespace arrayd::client {
namespace {

using model::Timeline;
using Span = Timeline::Span;
using Track = Timeline::Track;

// In pixels.
constexpr int kWidth = 900;
constexpr int kMargin = 12;
constexpr int kLeft = 176;
constexpr int kPlotWidth = kWidth - kLeft - 2 * kMargin;
constexpr int kTrackHeight = 20;
constexpr int kRowHeight = 18;
// In characters of the one font.
constexpr int kColumns = 120;
constexpr int kNameColumns = 23;

constexpr size_t kMostTracks = 12;
// A track with more spans than this gets a second panel, which shows a few.
constexpr size_t kCrowded = 100;
constexpr size_t kSpansInDetail = 8;

// The first is for the line that the advice names.
constexpr std::array kColours = {"#d7301f", "#2166ac", "#1b9e77", "#e6ab02", "#7570b3", "#67c2e0"};
constexpr const char* kOtherColour = "#999999";
constexpr const char* kInk = "#222222";

std::string Markup(std::string_view plain) {
  std::string escaped;
  for (const char c : plain) {
    const bool is_special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    escaped += is_special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

class Painter {
 public:
  explicit Painter(const Findings& findings) : findings_(findings) {
    for (const auto& [track, spans] : findings.timeline.tracks()) tracks_.push_back(track);
    std::ranges::stable_partition(tracks_, [](Track track) {
      return track.activity == Timeline::Activity::kWaits && track.lane < kMostTracks / 3;
    });
    tracks_.resize(std::min(tracks_.size(), kMostTracks));
    if (findings.advice.line) colours_[*findings.advice.line] = kColours[0];
    for (size_t line = 0, next = 1; line < findings.lines.size() && next < kColours.size();
         ++line) {
      if (!colours_.contains(line)) colours_[line] = kColours[next++];
    }
  }

  std::string Run() && {
    Paragraph(Summary(findings_), kInk);
    if (!tracks_.empty()) {
      Panel(0, std::max<int64_t>(findings_.duration.count(), 1));
      if (const size_t hidden = findings_.timeline.tracks().size() - tracks_.size()) {
        Paragraph(fmt::format("The saved trace has {}.", Counted(hidden, "more track")), kInk);
      }
      Detail();
      Legend();
    }
    Paragraph(findings_.advice.text, findings_.advice.line ? kColours[0] : kInk);
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(role="img" font-family="monospace" font-size="12" style="max-width:100%;height:auto">)"
        R"(<rect width="{0}" height="{1}" fill="#ffffff"/>{2}</svg>)",
        kWidth, y_ + kMargin / 2, body_);
  }

 private:
  void Text(double x, int y, std::string_view raw, int columns, const char* colour = kInk,
            std::string_view anchor = "start") {
    body_ += fmt::format(R"(<text x="{:.0f}" y="{}" fill="{}" text-anchor="{}">{}</text>)", x, y,
                         colour, anchor, Markup(text::Shorten(OneLine(raw), columns)));
  }

  void Box(double x, double y, double width, double height, const char* colour,
           std::string_view tip = {}) {
    body_ += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}")",
                         x, y, width, height, colour);
    body_ += tip.empty() ? "/>"
                         : fmt::format("><title>{}</title></rect>",
                                       Markup(text::Shorten(OneLine(tip), kColumns)));
  }

  void Paragraph(std::string_view paragraph, const char* colour) {
    for (const std::string& row : text::Wrap(OneLine(paragraph), kColumns)) {
      Text(kMargin, y_ += kRowHeight, row, kColumns, colour);
    }
    y_ += kMargin / 2;
  }

  // Each track from `begin` on for `length`, with at most about one bar for each pixel.
  void Panel(int64_t begin, int64_t length) {
    const double scale = static_cast<double>(kPlotWidth) / static_cast<double>(length);
    y_ += kMargin / 2;
    for (const Track track : tracks_) {
      Timeline shown;
      shown.Coarsen(2 * length / kPlotWidth);
      for (const Span& span : findings_.timeline.tracks().at(track)) {
        if (span.end() > begin && span.begin < begin + length) shown.Add(track, span);
      }
      Text(kLeft - 6, y_ + 14, findings_.TrackName(track), kNameColumns, kInk, "end");
      Box(kLeft, y_, kPlotWidth, kTrackHeight, "#f0f0f0");
      for (const auto& [same, spans] : shown.tracks()) {
        for (const Span& span : spans) {
          const double left = scale * static_cast<double>(std::max<int64_t>(span.begin - begin, 0));
          const double right = scale * static_cast<double>(std::min(span.end() - begin, length));
          Bar(span, kLeft + left, right - left);
        }
      }
      y_ += kTrackHeight + 4;
    }
    Axis(length, scale);
  }

  // One that stands for several is as high as they are busy.
  void Bar(const Span& span, double x, double width) {
    const Findings::Subject& subject = findings_.subjects[span.subject];
    const double filled = static_cast<double>(span.busy) / static_cast<double>(span.length);
    const double height = kTrackHeight * std::clamp(filled, 0.2, 1.0);
    const auto colour = colours_.find(subject.line);
    constexpr double kThinnest = 0.8;
    constexpr double kWide = 4;
    Box(x, y_ + kTrackHeight - height, width > kWide ? width - 0.5 : std::max(width, kThinnest),
        height, colour != colours_.end() ? colour->second : kOtherColour,
        fmt::format(
            "{}{}: {} {}", FormatTime(Nanoseconds(span.busy)),
            span.count > 1 ? fmt::format(" in {}, mostly", Counted(span.count, "event")) : "",
            findings_.lines[subject.line].label, subject.name));
  }

  void Axis(int64_t length, double scale) {
    constexpr int kMostTicks = 8;
    int64_t step = 1;
    for (int i = 0; step * kMostTicks < length; ++i) step = i % 3 == 1 ? step / 2 * 5 : step * 2;
    for (int64_t time = 0; time <= length; time += step) {
      const double x = kLeft + scale * static_cast<double>(time);
      Box(x - 0.5, y_ - 4, 1, 5, kOtherColour);
      Text(x, y_ + 13, time == 0 ? "0" : FormatTime(Nanoseconds(time)), kColumns, "#555555",
           "middle");
    }
    y_ += kRowHeight + kMargin / 2;
  }

  // A few turns from the middle of a loop: of the advised line's, if that is one.
  void Detail() {
    std::vector<const Span*> chosen;
    for (const bool of_any_line : {false, true}) {
      for (const Track track : tracks_) {
        if (chosen.size() > kCrowded) break;
        chosen.clear();
        for (const Span& span : findings_.timeline.tracks().at(track)) {
          if (of_any_line || findings_.subjects[span.subject].line == findings_.advice.line) {
            chosen.push_back(&span);
          }
        }
      }
    }
    if (chosen.size() <= kCrowded) return;
    const int64_t begin = chosen[chosen.size() / 2]->begin;
    const int64_t length = chosen[chosen.size() / 2 + kSpansInDetail]->begin - begin;
    Paragraph(fmt::format("A closer look, from {} on:", FormatTime(Nanoseconds(begin))), kInk);
    Panel(begin, length);
  }

  void Legend() {
    const auto entry = [&](const char* colour, std::string_view words) {
      y_ += kRowHeight;
      Box(kMargin, y_ - 10, 11, 11, colour);
      Text(kMargin + 18, y_, words, kColumns - 3);
    };
    for (const auto& [position, colour] : colours_) {
      const Findings::Line& line = findings_.lines[position];
      entry(colour, line.source.empty() ? line.label : line.label + ": " + line.source);
    }
    if (colours_.size() < findings_.lines.size()) entry(kOtherColour, "other lines");
    y_ += kMargin;
  }

  const Findings& findings_;
  std::vector<Track> tracks_;
  std::map<size_t, const char*> colours_;  // By line.
  std::string body_;
  int y_ = kMargin / 2;
};

}  // namespace

std::string Picture(const Findings& findings) {
  const Utf8Scope utf8;
  return Painter(findings).Run();
}

// The classes keep MathJax from reading source code as formulas.
std::string Html(const Findings& findings) {
  return fmt::format(R"(<div class="tex2jax_ignore mathjax_ignore">{}<pre>{}</pre></div>)",
                     Picture(findings), Markup(Table(findings, Profile::default_width)));
}

}  // namespace arrayd::client
