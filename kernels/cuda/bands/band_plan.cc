#include "kernels/cuda/bands/band_plan.h"

#include <algorithm>
#include <bit>

#include "kernels/cuda/bands/band_source.h"
#include "kernels/cuda/bands/joined_bands.h"
#include "kernels/cuda/program/fold_order.h"
#include "kernels/cuda/program/space.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

// Few, so that some of a multiprocessor's blocks load while others fold.
constexpr int kLeastThreads = 128;

// Packs as many neighbouring runs as the operands and the registers allow.
void ChoosePackets(const JoinedBands& bands, const Space& rows, const Space& row, int lanes,
                   Variant& variant) {
  Signature along_row = bands.signature;
  int largest = 1;
  for (size_t i = 0; i < bands.operands.size(); ++i) {
    if (bands.operands[i].varies == JoinedBands::Varies::kByRowOnly) along_row.operands[i] = {};
    largest = std::max(largest, along_row.operands[i].size);
  }
  // Threads beside each other are to read whole sectors.
  const int widest = std::min(kWidestAccess / largest, std::max(lanes / 4, 1));
  const int points = PointsPerThread(bands.signature, kRunLength * widest);
  const int fitting = static_cast<int>(std::bit_floor<unsigned>(points / variant.unroll));
  for (int width = std::min(widest, fitting); width > 1 && !variant.packed; width /= 2) {
    if (row.back().extent % width != 0) continue;
    TryPacking(along_row, bands.arguments, row, rows, width, /*stores_packets=*/true, variant);
  }
}

}  // namespace

RoutinePlan PlanBands(const Bands& bands, LaunchLimits limits) {
  const JoinedBands joined = Join(bands);
  const int rank = static_cast<int>(joined.arguments.shape.size());
  const Space rows = SpaceOf(joined.arguments, 0, rank - joined.arguments.reduced_rank);
  const Space row = SpaceOf(joined.arguments, rank - joined.arguments.reduced_rank, rank);
  const int64_t count = PointsIn(rows);
  const int64_t length = PointsIn(row);

  const FoldPass pass = RowPass(length);
  // Rows of like lengths share a kernel.
  const int64_t packets = RoundUp(DivideRoundingUp(length, pass.lanes), kGroupLength);
  Variant variant{.family = pass.family,
                  .wide_index = NeedsWideIndex(joined.signature, rows, row),
                  .unroll = static_cast<uint8_t>(packets),
                  .outer_rank = static_cast<uint8_t>(rows.size()),
                  .inner_rank = static_cast<uint8_t>(row.size())};
  ChoosePackets(joined, rows, row, pass.lanes, variant);

  const int team = pass.lanes / variant.width;
  const int threads = std::max(team, kLeastThreads);
  const int64_t row_cost = length * CostPerPoint(joined.signature, joined.arguments);
  const int64_t slice = TasksPerSlice(limits, count, row_cost, threads / team);
  return {.sources = {GenerateSource(joined, variant, std::max(threads, kBlockThreads))},
          .run = [=, bindings = MakeBindings(joined.signature, joined.arguments, rows, row,
                                             variant.wide_index)](std::byte*, LaunchSink sink) {
            for (int64_t first = 0; first < count; first += slice) {
              const int64_t taken = std::min(slice, count - first);
              const BandWork work{static_cast<Field>(first), static_cast<Field>(first + taken),
                                  static_cast<Field>(length), static_cast<Field>(pass.lanes)};
              ARRAYD_RETURN_IF_ERROR(
                  sink({.cost = taken * row_cost,
                        .blocks = static_cast<unsigned>(DivideRoundingUp(taken, threads / team)),
                        .threads_x = static_cast<unsigned>(threads),
                        .work = &work,
                        .bindings = bindings.data()}));
            }
            return absl::OkStatus();
          }};
}

}  // namespace arrayd::kernels::cuda
