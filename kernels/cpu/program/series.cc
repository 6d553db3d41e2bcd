#include "kernels/cpu/program/series.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "kernels/cpu/program/nest.h"
#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {
namespace {

// Whoever waits for the first kernel waits for them all.
constexpr size_t kMostKernels = 128;
constexpr Effort kMostEffort = 256;
// A band is one task, and so must be short.
constexpr Effort kMostBandEffort = 4;
constexpr int64_t kLeastRows = 16;
// What a band keeps in the cache from one kernel to the next.
constexpr int64_t kBandBytes = 256 << 10;

// A few rows of a transposed operand would waste most of each cache line.
bool SuitsBands(const Launched& kernel) {
  const Arguments& arguments = kernel.arguments;
  if (kernel.schedule->fold || !kernel.schedule->positions.empty()) return false;
  if (arguments.shape.empty() || arguments.shape[0] < kLeastRows) return false;
  return std::ranges::all_of(arguments.operands, [&](const Operand& operand) {
    const uint64_t outer = model::Magnitude(operand.strides[0]);
    if (outer == 0) return true;
    for (size_t axis = 1; axis < arguments.shape.size(); ++axis) {
      if (arguments.shape[axis] > 1 && model::Magnitude(operand.strides[axis]) > outer)
        return false;
    }
    return true;
  });
}

// One kernel of a series, ready to run any band of its rows.
class Stage {
 public:
  Stage(Launched& kernel, int64_t band_rows, bool is_last)
      : schedule_(*kernel.schedule), arguments_(kernel.arguments) {
    const int64_t rows = arguments_.shape[0];
    CollapseAxes(kernel.arguments);
    indices_per_row_ = arguments_.shape[0] / rows;
    // What the others store is likely to be loaded next.
    if (is_last) bands_ = DivideRoundingUp(rows, band_rows);
    Traversal traversal = {.tile = arguments_.shape,
                           .streams_stores = is_last && StreamsStores(schedule_, arguments_, 1)};
    traversal.tile[0] = band_rows * indices_per_row_;
    streams_stores_ = traversal.streams_stores;
    nest_ = Nest::For(schedule_, arguments_, traversal);
  }

  void Run(int64_t begin, int64_t end, const Crew& crew) const {
    Box box(static_cast<int>(arguments_.shape.size()));
    box.extent = arguments_.shape;
    box.start[0] = begin * indices_per_row_;
    box.extent[0] = (end - begin) * indices_per_row_;
    if (nest_) {
      nest_->Run(box);
      if (streams_stores_) FinishStreaming();
      return;
    }
    Arguments band = arguments_;
    band.shape = box.extent;
    for (Operand& operand : band.operands) operand.data += box.Offset(operand.strides);
    RunKernel(schedule_, band, {nullptr, crew.share, crew.cancelled, bands_});
  }

 private:
  const Schedule& schedule_;
  const Arguments& arguments_;
  int64_t indices_per_row_ = 1;  // Along the first axis, once later ones have joined it.
  int64_t bands_ = 1;
  bool streams_stores_ = false;
  std::optional<Nest> nest_;
};

}  // namespace

bool Series::Add(Launched& kernel) {
  if (!SuitsBands(kernel) || kernels_.size() == kMostKernels) return false;
  const Schedule& schedule = *kernel.schedule;
  const Arguments& arguments = kernel.arguments;
  if (kernels_.empty()) rows_ = arguments.shape[0];
  const Effort effort = effort_ + EffortOf(schedule, arguments);
  if (arguments.shape[0] != rows_ ||
      effort > std::min(kMostEffort, kMostBandEffort * static_cast<Effort>(rows_))) {
    return false;
  }

  absl::InlinedVector<Region, 8> touched;
  for (const auto* ports : {&schedule.loads, &schedule.stores}) {
    for (const Schedule::Port& port : *ports) {
      const Operand& operand = arguments.operands[port.operand];
      const auto first = reinterpret_cast<intptr_t>(operand.data);
      Region region = {first, first + schedule.values[port.value].size, operand.strides[0],
                       ports == &schedule.stores};
      for (size_t axis = 1; axis < arguments.shape.size(); ++axis) {
        const int64_t reach = operand.strides[axis] * (arguments.shape[axis] - 1);
        (reach < 0 ? region.low : region.high) += reach;
      }
      touched.push_back(region);
    }
  }
  const auto is_cached = [&](const Region& region) {
    return std::ranges::any_of(regions_, [&](const Region& old) { return Overlap(old, region); });
  };
  const bool gains = kernels_.empty() || ScatteredOperands(schedule, arguments) > 0 ||
                     std::ranges::any_of(touched, is_cached);
  if (!gains || !std::ranges::all_of(touched, [&](const Region& one) { return Touch(one); })) {
    return false;
  }
  effort_ = effort;
  row_points_ = std::max(row_points_, PointsOf(arguments) / rows_);
  kernels_.push_back(std::move(kernel));
  return true;
}

bool Series::Overlap(const Region& a, const Region& b) const {
  const auto reaches = [&](const Region& from, const Region& to) {
    return from.high + std::max<int64_t>(from.stride, 0) * (rows_ - 1) >
           to.low + std::min<int64_t>(to.stride, 0) * (rows_ - 1);
  };
  return reaches(a, b) && reaches(b, a);
}

// Whether each row of both lies within one stride, which no other row of either enters.
bool Series::SharesRows(const Region& a, const Region& b) {
  return a.stride == b.stride &&
         std::max(a.high, b.high) - std::min(a.low, b.low) <= std::abs(a.stride);
}

bool Series::Touch(const Region& region) {
  if (region.written && !SharesRows(region, region)) return false;
  Region* same = nullptr;
  for (Region& old : regions_) {
    if (!Overlap(old, region)) continue;
    if (SharesRows(old, region)) {
      same = &old;
    } else if (old.written || region.written) {
      return false;
    }
  }
  if (same == nullptr) {
    regions_.push_back(region);
  } else {
    *same = {std::min(same->low, region.low), std::max(same->high, region.high), region.stride,
             same->written || region.written};
  }
  return true;
}

int64_t Series::RowsPerBand(int seats) const {
  int64_t bytes = 1;
  for (const Region& region : regions_) {
    const int64_t held = std::max<int64_t>(region.high - region.low, kLineBytes);
    bytes += std::min({held, std::abs(region.stride), row_points_ * kLineBytes});
  }
  const auto in_time = static_cast<int64_t>(static_cast<Effort>(rows_) *
                                            std::min<Effort>(kMostBandEffort / effort_, 1));
  return std::max<int64_t>(std::min({kBandBytes / bytes, in_time, rows_ / seats}), 1);
}

void Series::Run(const Crew& crew) {
  if (kernels_.size() == 1) return RunKernel(*kernels_[0].schedule, kernels_[0].arguments, crew);
  const int64_t band_rows = RowsPerBand(crew.seats());
  std::vector<Stage> stages;
  stages.reserve(kernels_.size());
  for (Launched& kernel : kernels_)
    stages.emplace_back(kernel, band_rows, &kernel == &kernels_.back());
  crew.RunRanges(rows_, band_rows, [&](int64_t begin, int64_t end) {
    for (const Stage& stage : stages) stage.Run(begin, end, crew);
  });
}

}  // namespace arrayd::kernels::cpu
