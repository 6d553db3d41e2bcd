#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "arrayd/profile.h"
#include "client/src/transport/tracer.h"
#include "proto/model/profile.h"

namespace arrayd::client {

using Nanoseconds = std::chrono::nanoseconds;

// A locator that can say afterwards what its sites are.
class SourceLocator : public Locator {
 public:
  // For all that a program has beyond the other numbers.
  static constexpr uint32_t kOtherSites = model::kMaxSites - 1;

  virtual size_t size() const = 0;
  // Fills in the file, line, function and source of a site from 1 to `size`, as far as it can.
  virtual void Describe(uint32_t site, ProfileLine& line) = 0;
};

// A profile by source line. Its texts are the user's own, and not yet fit to be shown.
struct Findings {
  struct Line : ProfileLine {
    std::string label;  // "solve.py:12".
    Tracer::Site client;
    std::map<model::WorkFigures::Kind, Nanoseconds> run_time_by_kind;
  };
  // What a span of the timeline shows.
  struct Subject {
    size_t line = 0;
    std::string name;
    std::string ending;
  };
  struct Advice {
    std::string text;
    std::optional<size_t> line;
  };

  std::string TrackName(model::Timeline::Track track) const;
  // The figures that a table shows, over some of the lines or all.
  ProfileLine Sum(const std::vector<size_t>& positions) const;
  ProfileLine Total() const;

  Nanoseconds duration{};
  std::vector<std::string> devices;
  std::vector<Line> lines;  // The costliest first.
  std::vector<Subject> subjects;
  model::Timeline timeline;
  // Why the daemon's figures are missing, if they are.
  std::string loss;
  Advice advice;
};

// Joins the two halves into `findings`, which has its devices and the block's duration. The
// daemon's half began `offset` after the client's.
void Gather(const Tracer& tracer, const model::ProfileReport& report, Nanoseconds offset,
            SourceLocator& locator, Findings& findings);

}  // namespace arrayd::client
