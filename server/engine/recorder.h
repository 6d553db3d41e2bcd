#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "kernels/meter.h"
#include "proto/model/profile.h"
#include "server/memory/places.h"
#include "server/plan/pipeline.h"

namespace arrayd::engine {

// Adds up what one session's work costs, for each site of its client's program. Its memory is
// bounded. One thread at a time.
class Recorder {
 public:
  using Enqueuer = absl::FunctionRef<absl::Status()>;

  // `serial` counts the session's profiles from 1. `step_clock` is ShortPath::picoseconds.
  Recorder(memory::Places& places, uint32_t serial, uint64_t step_clock);

  // The operations that follow come from this site.
  void MoveTo(uint32_t site) {
    if (site >= sites_.size()) site = Admit(site);
    site_ = &sites_[site];
  }
  model::SiteFigures& site() { return site_->figures; }
  // For plan::Origin, which may outlive the profile.
  uint32_t origin_site() const { return first_origin_site_ + site_->figures.site; }

  // Follows an operation on the short path.
  void NoteStep(const model::Action& action, uint64_t step_clock) {
    if (site_->recent_steps++ == 0) BeginSteps();
    if (site_->names_wanted > 0) NameStep(action);
    site_->step_picoseconds += step_clock - std::exchange(step_clock_, step_clock);
  }
  // The session's thread turns to something else.
  void EndSteps() {
    if (!stepping_.empty()) CloseSteps();
  }

  // These call `enqueue`, which gives `stream` the work.
  absl::Status Kernel(std::span<const plan::Stage> stages, plan::Reason reason,
                      kernels::Stream& stream, Enqueuer enqueue);
  absl::Status Routine(plan::Origin origin, const kernels::Routine& routine,
                       std::span<const plan::View> operands, std::span<const plan::View> results,
                       kernels::Stream& stream, Enqueuer enqueue);

  void NotePending(const plan::Node& node) { ++sites_[SiteOf(node.origin)].figures.pending; }

  // Those that may have work of which it has not seen the end.
  std::set<int> BusyStreams() const;
  int64_t held_bytes() const;
  // Once that work has ended.
  model::ProfileReport Finish() &&;

 private:
  using Clock = kernels::Meter::Clock;
  using Kind = model::WorkFigures::Kind;

  struct Site {
    int64_t recent_steps = 0;  // Since EndSteps.
    uint64_t step_picoseconds = 0;
    int names_wanted = 64;
    int steps_row = -1;
    model::SiteFigures figures;
  };
  // The site, cause, place and kind of a row, and its last operation and ending, which are static.
  using Key = std::tuple<uint32_t, uint32_t, int, Kind, const char*, const char*>;
  struct Flight {
    std::shared_ptr<kernels::Meter> meter;
    uint32_t row;
    int stream;
  };

  uint32_t Admit(uint32_t site);
  uint32_t SiteOf(plan::Origin origin) const;
  void BeginSteps();
  void NameStep(const model::Action& action);
  void CloseSteps();

  uint32_t RowFor(uint32_t site, int place, Kind kind, std::string_view name,
                  std::string_view ending);
  void AddPart(uint32_t row, std::string_view name, uint32_t site);
  absl::Status Launch(uint32_t row, int64_t bytes, int stream_number, kernels::Stream& stream,
                      Enqueuer enqueue);
  void LandEnded();
  void Land(const Flight& flight);
  int64_t Since(Clock::time_point time) const;

  memory::Places& places_;
  const uint32_t first_origin_site_;
  const Clock::time_point began_ = Clock::now();
  model::ProfileReport report_;
  absl::flat_hash_map<Key, uint32_t> rows_;  // Positions in the report's work.

  std::vector<Site> sites_{1};
  Site* site_ = sites_.data();

  uint64_t step_clock_;
  std::vector<uint32_t> stepping_;  // The sites with recent steps.
  Clock::time_point steps_began_;

  std::vector<Flight> flights_;  // Oldest first.
  size_t flights_after_landing_ = 0;
};

}  // namespace arrayd::engine
