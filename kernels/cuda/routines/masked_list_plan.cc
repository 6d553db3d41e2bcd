// The routines that begin by counting the nonzero bytes in each segment of a mask.
#include <array>

#include "kernels/cuda/routines/routine_launcher.h"
#include "kernels/cuda/routines/routine_plan.h"
#include "kernels/cuda/routines/scan_plan.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;

constexpr int kListKernel = kScanKernel + 1;
constexpr int kLastKernel = kScanKernel + 2;  // Clears the rest of a list, or adds one up.
constexpr int64_t kSumChunk = int64_t{kMaxRowLanes} * kRunLength;

// The launches that list `elements`, or without them positions.
class Lister {
 public:
  Lister(const MaskedList& list, const Compress* elements)
      : lists_elements_(elements != nullptr),
        entry_(lists_elements_ ? elements->dtype : DType::kInt64) {
    constexpr int64_t kSegmentUnit = 1024;
    constexpr int64_t kMostSegments = 32768;
    const int64_t segment_length =
        RoundUp(DivideRoundingUp(list.length, kMostSegments), kSegmentUnit);
    work_ = {.mask = FieldOf(list.mask),
             .length = static_cast<Field>(list.length),
             .segment_length = static_cast<Field>(segment_length),
             .count = static_cast<Field>(list.count),
             .source = lists_elements_ ? FieldOf(elements->source) : 0,
             .stride = static_cast<Field>(lists_elements_ ? elements->stride : 0)};
    counting_ = {DivideRoundingUp(list.length, segment_length), segment_length * CostOf(1, 16),
                 kBlockThreads / kWarpThreads};
    listing_ = counting_;
    listing_.cost_each += segment_length * CostOf(2 * int64_t{model::SizeOf(entry_)}, 0) /
                          std::max<int64_t>(list.length / list.count, 1);
  }

  DType entry() const { return entry_; }
  int64_t segments() const { return counting_.count; }

  std::vector<std::string> SourcesWith(std::string last) const {
    const std::string listing =
        fmt::format("{} constexpr bool kListsElements = {};", EntryOf(entry_), lists_elements_);
    return {ScanSource(Fold::kSum, DType::kInt64), SourceOf("nonzero", listing), std::move(last)};
  }

  // `totals` has a word for each segment.
  absl::Status Count(const Launcher& launcher, Field totals) const {
    NonzeroWork work = work_;
    work.totals = totals;
    return launcher.InSlices(kListKernel, work, counting_);
  }

  // Returns where the number of nonzero bytes is.
  absl::StatusOr<Field> List(const Launcher& launcher, std::byte* totals, Field entries) const {
    ARRAYD_RETURN_IF_ERROR(Count(launcher, FieldOf(totals)));
    if (segments() > 1) ARRAYD_RETURN_IF_ERROR(ScanInPlace(launcher, totals, 1, segments(), 1));
    NonzeroWork work = work_;
    work.totals = FieldOf(totals);
    work.entries = entries;
    ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kListKernel, work, listing_));
    return work.totals + (segments() - 1) * kWordBytes;
  }

 private:
  bool lists_elements_;
  DType entry_;
  NonzeroWork work_{};
  Tasks counting_;
  Tasks listing_;
};

RoutinePlan PlanList(const MaskedList& list, const Compress* elements, LaunchLimits limits) {
  const Lister lister(list, elements);
  const auto run = [=](std::byte* scratch, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    ClearWork rest{.entries = FieldOf(list.entries)};
    ARRAYD_ASSIGN_OR_RETURN(rest.kept, lister.List(launcher, scratch, rest.entries));
    return launcher.InSlices(kLastKernel, rest,
                             ClearTasks(list.count, model::SizeOf(lister.entry())));
  };
  return {lister.SourcesWith(ClearSource(lister.entry())), lister.segments() * kWordBytes, run};
}

// Makes as many passes as the longest possible list needs; the others then pass one value on.
// Passes write to the two `spares` in turn.
absl::Status AddUp(const Launcher& launcher, SumListWork work, int64_t size,
                   std::array<Field, 2> spares, Field target) {
  for (auto most = static_cast<int64_t>(work.length); work.is_last == 0; ++work.pass) {
    const int64_t cost = std::min(most, kSumChunk) * CostOf(size, 12);
    most = DivideRoundingUp(most, kSumChunk);
    work.is_last = most == 1;
    work.sums = most == 1 ? target : spares[work.pass % 2];
    ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kLastKernel, work, {most, cost, 1}));
    work.values = work.sums;
  }
  return absl::OkStatus();
}

}  // namespace

template <>
RoutinePlan PlanOne(const Nonzero& nonzero, LaunchLimits limits) {
  return PlanList(nonzero, nullptr, limits);
}

template <>
RoutinePlan PlanOne(const Compress& compress, LaunchLimits limits) {
  return PlanList(compress, &compress, limits);
}

// Adds up the list of picked elements, or else the segments' counts.
template <>
RoutinePlan PlanOne(const MaskedSum& sum, LaunchLimits limits) {
  const bool counts = sum.source == nullptr;
  const Compress all{
      {sum.mask, sum.length, nullptr, sum.length}, sum.dtype, sum.source, sum.stride};
  const Lister lister(all, counts ? nullptr : &all);
  const int64_t size = model::SizeOf(sum.dtype);
  const int64_t most = counts ? lister.segments() : sum.length;
  ScratchLayout layout;
  layout.Add(lister.segments() * kWordBytes);
  const Field values = counts ? 0 : layout.Add(most * size);
  const Field spare = layout.Add(DivideRoundingUp(most, kSumChunk) * size);

  const auto run = [=](std::byte* scratch, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    if (counts && most == 1) return lister.Count(launcher, FieldOf(sum.target));
    SumListWork work{.values = FieldOf(scratch) + values, .length = static_cast<Field>(most)};
    if (counts) {
      ARRAYD_RETURN_IF_ERROR(lister.Count(launcher, work.values));
    } else {
      ARRAYD_ASSIGN_OR_RETURN(work.length_address, lister.List(launcher, scratch, work.values));
    }
    return AddUp(launcher, work, size, {FieldOf(scratch) + spare, work.values},
                 FieldOf(sum.target));
  };
  return {lister.SourcesWith(SourceOf("sum_list", Alias("Element", WithoutSign(sum.dtype)))),
          layout.bytes(), run};
}

}  // namespace arrayd::kernels::cuda
