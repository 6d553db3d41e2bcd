#include "kernels/cuda/routines/scan_plan.h"

#include <algorithm>
#include <array>

#include "kernels/cuda/program/signature.h"
#include "kernels/cuda/skeleton/routine_parameters.h"

namespace arrayd::kernels::cuda {
namespace {

// These constants decide the order of combining, so they are the same for every GPU.

// The length is taken a span at a time, each going on from the last results of the one before.
constexpr int64_t kSpanPoints = int64_t{1} << 27;
constexpr int64_t kLeastSpan = 4096;
// With fewer bands than this, a span is cut into segments, at the price of reading it twice.
constexpr int64_t kWantedScanTasks = 1024;

struct ScanPass {
  ScanWork work;
  Tasks tasks;
};

ScanPass PassOver(const Scan& scan, int64_t start, int64_t stop, int64_t wanted_tasks) {
  const int64_t length = stop - start;
  const int64_t columns = scan.outer * scan.inner;
  const int64_t width = std::min<int64_t>(scan.inner, kWarpThreads);
  const int64_t team = std::min(kBlockThreads / width, DivideRoundingUp(length, kScanRunLength));
  const int64_t groups = kBlockThreads / (width * team);
  const int64_t bands = DivideRoundingUp(columns, groups * width);
  const int64_t segment_length = RoundUp(
      DivideRoundingUp(length, std::max<int64_t>(wanted_tasks / bands, 1)), team * kScanRunLength);
  const int64_t segments = DivideRoundingUp(length, segment_length);
  return {{.source = FieldOf(scan.source),
           .target = FieldOf(scan.target),
           .columns = static_cast<Field>(columns),
           .length = static_cast<Field>(scan.length),
           .inner = DividerOf(scan.inner),
           .start = static_cast<Field>(start),
           .stop = static_cast<Field>(stop),
           .segment_length = static_cast<Field>(segment_length),
           .segments = DividerOf(segments),
           .groups = static_cast<Field>(groups),
           .team = static_cast<Field>(team),
           .width = static_cast<Field>(width)},
          {bands * segments,
           groups * width * segment_length * CostOf(2 * model::SizeOf(scan.dtype), 40), 1}};
}

// The pass between the two over the elements.
ScanPass PassOverTotals(ScanWork work) {
  const int64_t segments = work.segments.divisor;
  const int64_t team = std::min<int64_t>(segments, kBlockThreads);
  const int64_t width = kBlockThreads / team;
  work.team = team;
  work.width = width;
  work.chains_totals = true;
  // One thread goes through a column, and takes as long as a whole block would.
  const int64_t cost = segments * CostOf(width * kSectorBytes, 4 * kBlockThreads);
  return {work, {DivideRoundingUp(work.columns, width), cost, 1}};
}

}  // namespace

std::string ScanSource(Fold fold, model::DType dtype) {
  constexpr std::array<std::string_view, 4> kFolders = {"FoldBy<Add, ", "Product<",
                                                        "FoldBy<Minimum, ", "FoldBy<Maximum, "};
  return SourceOf("scan", fmt::format("{} using Count = Field;\n#define ARRAYD_FOLDER {}Element>\n",
                                      Alias("Element", dtype), kFolders[static_cast<int>(fold)]));
}

// Without segments, a step is read before it is written, and no other block touches it.
absl::Status ScanInPlace(const Launcher& launcher, std::byte* data, int64_t outer, int64_t length,
                         int64_t inner) {
  const Scan scan{.outer = outer, .length = length, .inner = inner, .source = data, .target = data};
  const ScanPass pass = PassOver(scan, 0, length, /*wanted_tasks=*/1);
  return launcher.InSlices(kScanKernel, pass.work, pass.tasks);
}

template <>
RoutinePlan PlanOne(const Scan& scan, LaunchLimits limits) {
  const int64_t span = std::max(kSpanPoints / (scan.outer * scan.inner), kLeastSpan);
  const auto run = [=](std::byte* scratch, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    for (int64_t start = 0; start < scan.length; start += span) {
      ScanPass pass = PassOver(scan, start, std::min(start + span, scan.length), kWantedScanTasks);
      if (pass.work.segments.divisor > 1) {
        pass.work.totals = FieldOf(scratch);
        ScanWork totalling = pass.work;
        totalling.stores_totals = true;
        ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kScanKernel, totalling, pass.tasks));
        const ScanPass chaining = PassOverTotals(pass.work);
        ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kScanKernel, chaining.work, chaining.tasks));
      }
      ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kScanKernel, pass.work, pass.tasks));
    }
    return absl::OkStatus();
  };
  // A band that is cut into segments has one group, so a task has at most a warp's width of totals.
  constexpr int64_t kShortestSegment = kBlockThreads / kWarpThreads * kScanRunLength;
  const int64_t totals =
      std::min(kWantedScanTasks * std::min<int64_t>(scan.inner, kWarpThreads),
               scan.outer * scan.inner * DivideRoundingUp(scan.length, kShortestSegment));
  return {{ScanSource(scan.fold, scan.dtype)}, totals * PartialSize(scan.fold, scan.dtype), run};
}

}  // namespace arrayd::kernels::cuda
