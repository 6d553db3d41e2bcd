#include "server/engine/recorder.h"

#include <algorithm>
#include <utility>

#include "proto/model/error.h"
#include "server/plan/recipes.h"

namespace arrayd::engine {
namespace {

using Activity = model::Timeline::Activity;
using Kind = model::WorkFigures::Kind;
using plan::Reason;

// Beyond this many rows, a site's further kernels on one device share a row.
constexpr size_t kMostDetailedRows = 8192;
constexpr size_t kLeastFlightsToLand = 64;

// For whoever reads the profile, and knows nothing of the planner.
std::string_view EndingOf(Reason reason) {
  switch (reason) {
    case Reason::kWanted:
      return "the program reads it or waits for it";
    case Reason::kIdle:
      return "the program paused, so it was started";
    case Reason::kWrite:
      return "it is written into an array";
    case Reason::kPartlyOverwritten:
      return "part of it is overwritten";
    case Reason::kReduction:
      return "it is reduced";
    case Reason::kInputOverwritten:
      return "an array that it reads is overwritten";
    case Reason::kOverlap:
      return "it reads other elements of the array that it is written into";
    case Reason::kReadThroughView:
      return "it is read through a slice, transpose or broadcast";
    case Reason::kReadElsewhere:
      return "another device needs it";
    case Reason::kMapped:
      return "it or an operand is mapped into the program";
    case Reason::kUnfusable:
      return "it is the operand of a function that does not fuse";
    case Reason::kReused:
      return "it is used again and again";
    case Reason::kFreesMemory:
      return "storing it frees memory";
    case Reason::kTooDeep:
      return "a long chain of operations is cut here";
    case Reason::kTooMany:
      return "the tenant's quota of queued work is reached";
    case Reason::kDoesNotFit:
      return "a larger kernel would not fit the device's memory";
    case Reason::kTooLarge:
      break;
  }
  return "one kernel holds no more operations";
}

Kind KindOf(Reason reason) {
  if (reason == Reason::kReadThroughView) return Kind::kStoredForView;
  if (reason == Reason::kOverlap) return Kind::kStoredForOverlap;
  return reason == Reason::kInputOverwritten ? Kind::kStoredForWrite : Kind::kKernel;
}

// However often a kernel reads an element, memory need supply it only once.
int64_t BytesMoved(std::span<const plan::Stage> stages) {
  absl::InlinedVector<std::pair<const plan::Node*, int64_t>, 8> reads;
  int64_t bytes = 0;
  for (const plan::Stage& stage : stages) {
    for (const plan::Input* read : stage.kernel.reads) {
      if (read == nullptr || read->node->pending()) continue;
      auto* entry =
          std::ranges::find(reads, read->node.get(), [](auto each) { return each.first; });
      if (entry == reads.end()) entry = &reads.emplace_back(read->node.get(), 0);
      const int64_t whole = read->node->layout().bytes();
      const int64_t more =
          std::min(plan::WithoutRepeats(read->layout).bytes(), whole - entry->second);
      entry->second += more;
      bytes += more;
    }
    if (stage.stored) bytes += stage.node->layout().bytes();
    for (const plan::NodePtr& other : stage.kernel.also_stored) bytes += other->layout().bytes();
  }
  return bytes;
}

int64_t BytesMoved(const kernels::Routine& routine, std::span<const plan::View> operands,
                   std::span<const plan::View> results) {
  // Indexing touches only the rows that it lists.
  const kernels::IndexedRows* rows = std::visit(
      []<class Work>(const Work& work) -> const kernels::IndexedRows* {
        if constexpr (std::derived_from<Work, kernels::IndexedRows>) return &work;
        return nullptr;
      },
      routine);
  if (rows != nullptr) {
    const int64_t row_bytes = model::Layout{rows->dtype, rows->row_shape}.bytes();
    return rows->count * (2 * row_bytes + model::SizeOf(model::DType::kInt64));
  }
  int64_t bytes = 0;
  for (const std::span<const plan::View> views : {operands, results}) {
    for (const plan::View& view : views) {
      bytes += std::min(plan::WithoutRepeats(view.layout).bytes(), view.node->layout().bytes());
    }
  }
  return bytes;
}

}  // namespace

Recorder::Recorder(memory::Places& places, uint32_t serial, uint64_t step_clock)
    : places_(places), first_origin_site_(serial * model::kMaxSites), step_clock_(step_clock) {}

absl::Status Recorder::Kernel(std::span<const plan::Stage> stages, Reason reason,
                              kernels::Stream& stream, Enqueuer enqueue) {
  const plan::Origin origin = stages.back().node->origin;
  if (stages.back().kernel.program.fold) reason = Reason::kReduction;
  const uint32_t row =
      RowFor(SiteOf(origin), origin.place, KindOf(reason), origin.name, EndingOf(reason));
  for (const plan::Stage& stage : stages) {
    for (const plan::Node* node : stage.kernel.computed) {
      AddPart(row, node->origin.name, SiteOf(node->origin));
    }
  }
  AddPart(row, origin.name, SiteOf(origin));
  return Launch(row, BytesMoved(stages), origin.stream, stream, enqueue);
}

absl::Status Recorder::Routine(plan::Origin origin, const kernels::Routine& routine,
                               std::span<const plan::View> operands,
                               std::span<const plan::View> results, kernels::Stream& stream,
                               Enqueuer enqueue) {
  const std::string_view ending = std::holds_alternative<kernels::UserKernel>(routine)
                                      ? "a kernel that loops, indexes or may fail runs alone"
                                      : "this function does not fuse";
  const uint32_t row = RowFor(SiteOf(origin), origin.place, Kind::kKernel, origin.name, ending);
  AddPart(row, origin.name, SiteOf(origin));
  return Launch(row, BytesMoved(routine, operands, results), origin.stream, stream, enqueue);
}

std::set<int> Recorder::BusyStreams() const {
  std::set<int> streams;
  for (const Flight& flight : flights_) streams.insert(flight.stream);
  return streams;
}

int64_t Recorder::held_bytes() const {
  constexpr size_t kRowBytes = 1024;
  return static_cast<int64_t>(sizeof(Recorder) + sites_.size() * sizeof(Site) +
                              (rows_.size() + flights_.size()) * kRowBytes +
                              report_.timeline.size() * sizeof(model::Timeline::Span));
}

model::ProfileReport Recorder::Finish() && {
  std::set<int> used;
  for (const model::WorkFigures& work : report_.work) {
    if (work.bytes > 0) used.insert(static_cast<int>(work.device));
  }
  report_.bandwidths.resize(places_.size());
  for (const int place : used) {
    kernels::Device& device = places_.pool(place).device();
    device.SettleShares();
    report_.bandwidths[place] = device.Bandwidth();
  }
  for (const Flight& flight : flights_) Land(flight);
  for (const Site& site : sites_) {
    if (site.steps_row >= 0) {
      report_.work[site.steps_row].device_time = static_cast<int64_t>(site.step_picoseconds / 1000);
    }
    const model::SiteFigures& own = site.figures;
    if (own.uploads.count + own.downloads.count + own.copies.count + own.pending > 0) {
      report_.sites.push_back(own);
    }
  }
  report_.began = std::chrono::nanoseconds(began_.time_since_epoch()).count();
  return std::move(report_);
}

uint32_t Recorder::Admit(uint32_t site) {
  if (site >= model::kMaxSites) return 0;
  for (auto next = static_cast<uint32_t>(sites_.size()); next <= site; ++next) {
    sites_.emplace_back().figures.site = next;
  }
  return site;
}

uint32_t Recorder::SiteOf(plan::Origin origin) const {
  const uint32_t site = origin.site - first_origin_site_;
  return site < sites_.size() ? site : 0;
}

void Recorder::BeginSteps() {
  if (stepping_.empty()) steps_began_ = Clock::now();
  stepping_.push_back(site_->figures.site);
  if (site_->steps_row >= 0) return;
  site_->steps_row = static_cast<int>(report_.work.size());
  report_.work.push_back({.site = site_->figures.site,
                          .device = static_cast<uint32_t>(places_.host()),
                          .kind = Kind::kSmallSteps,
                          .ending = "small operations run at once, one by one",
                          .cause = site_->figures.site});
}

void Recorder::NameStep(const model::Action& action) {
  --site_->names_wanted;
  AddPart(site_->steps_row, model::Name(action), site_->figures.site);
}

// Reading the clock would cost a good part of a step, so consecutive ones share their time evenly.
void Recorder::CloseSteps() {
  model::Timeline::Span span{.begin = Since(steps_began_),
                             .length = Since(Clock::now()) - Since(steps_began_),
                             .count = 0};
  int64_t most = 0;
  for (const uint32_t number : stepping_) span.count += sites_[number].recent_steps;
  for (const uint32_t number : stepping_) {
    Site& site = sites_[number];
    const int64_t steps = std::exchange(site.recent_steps, 0);
    report_.work[site.steps_row].count += steps;
    report_.work[site.steps_row].run_time += span.length * steps / span.count;
    if (steps > most) span.subject = site.steps_row;
    most = std::max(most, steps);
  }
  stepping_.clear();
  report_.timeline.Add({Activity::kSmallSteps, static_cast<uint32_t>(places_.host())}, span);
}

uint32_t Recorder::RowFor(uint32_t site, int place, Kind kind, std::string_view name,
                          std::string_view ending) {
  const bool has_cause =
      ending != EndingOf(Reason::kIdle) && ending != EndingOf(Reason::kReduction);
  uint32_t cause = has_cause ? site_->figures.site : site;
  Key key{site, cause, place, kind, name.data(), ending.data()};
  if (rows_.size() >= kMostDetailedRows && !rows_.contains(key)) {
    cause = site;
    kind = Kind::kKernel;
    ending = "for several reasons";
    key = {site, cause, place, kind, nullptr, nullptr};
  }
  const auto [row, is_new] = rows_.try_emplace(key, report_.work.size());
  if (is_new) {
    report_.work.push_back({.site = site,
                            .device = static_cast<uint32_t>(place),
                            .kind = kind,
                            .ending = std::string(ending),
                            .cause = cause});
  }
  return row->second;
}

void Recorder::AddPart(uint32_t row, std::string_view name, uint32_t site) {
  std::vector<model::WorkFigures::Part>& parts = report_.work[row].parts;
  const auto is_same = [&](const auto& part) { return part.site == site && part.name == name; };
  const size_t most = row < kMostDetailedRows ? model::WorkFigures::kMostParts : 1;
  if (parts.size() < most && std::ranges::none_of(parts, is_same)) {
    parts.push_back({std::string(name), site});
  }
}

absl::Status Recorder::Launch(uint32_t row, int64_t bytes, int stream_number,
                              kernels::Stream& stream, Enqueuer enqueue) {
  if (flights_.size() >= std::max(kLeastFlightsToLand, 2 * flights_after_landing_)) LandEnded();
  flights_.push_back({std::make_shared<kernels::Meter>(), row, stream_number});
  const kernels::Metering metering(stream, flights_.back().meter);
  ARRAYD_RETURN_IF_ERROR(enqueue());
  ++report_.work[row].count;
  report_.work[row].bytes += bytes;
  return absl::OkStatus();
}

// A stream's flights land in order, as the timeline needs.
void Recorder::LandEnded() {
  std::set<std::pair<int, uint32_t>> held_up;
  std::erase_if(flights_, [&](const Flight& flight) {
    const std::pair lane(flight.stream, report_.work[flight.row].device);
    if (flight.meter.use_count() > 1) held_up.insert(lane);
    if (held_up.contains(lane)) return false;
    Land(flight);
    return true;
  });
  flights_after_landing_ = flights_.size();
}

void Recorder::Land(const Flight& flight) {
  const kernels::Meter& meter = *flight.meter;
  model::WorkFigures& work = report_.work[flight.row];
  const auto show = [&](Activity activity, const kernels::Meter::Stopwatch& watch) {
    if (watch.pieces() == 0) return;
    report_.timeline.Add({activity, work.device, static_cast<uint32_t>(flight.stream)},
                         {flight.row, Since(watch.began()), watch.length().count()});
  };
  work.device_time += meter.charged().count();
  work.run_time += meter.running.length().count();
  work.compiles += meter.compiling.pieces();
  work.compile_time += meter.compiling.length().count();
  show(Activity::kKernels, meter.running);
  show(Activity::kCompiling, meter.compiling);
}

int64_t Recorder::Since(Clock::time_point time) const {
  return std::max<int64_t>(std::chrono::nanoseconds(time - began_).count(), 0);
}

}  // namespace arrayd::engine
