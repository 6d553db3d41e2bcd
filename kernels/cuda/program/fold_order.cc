#include "kernels/cuda/program/fold_order.h"

#include <algorithm>
#include <bit>

#include "kernels/cuda/program/launch_plan.h"
#include "kernels/cuda/program/space.h"

namespace arrayd::kernels::cuda {
namespace {

constexpr int kMaxShortRow = kWarpThreads * kShortRunLength;
constexpr int kMinRowLanes = 128;

// The fewest lanes, up to `most`, that keep runs within `run_length`.
int LanesFor(int64_t length, int run_length, int most) {
  return std::min<uint64_t>(std::bit_ceil<uint64_t>(DivideRoundingUp(length, run_length)), most);
}

// A block of narrow columns takes whole rows, which are then contiguous. Wide ones get a warp
// across.
int MostColumnLanes(int64_t results, int value_size) {
  const int width = kWidestAccess / value_size;
  const int64_t threads_across = results % width == 0 ? results / width : results;
  if (threads_across > 2 * kWarpThreads) return kBlockThreads / kWarpThreads;
  return std::bit_floor<uint64_t>(kBlockThreads / std::max<int64_t>(threads_across, 4));
}

FoldPass ChoosePass(bool along_rows, bool merges, int size, int64_t results, int64_t length) {
  if (results <= kMaxUntunedPoints / length && length <= kBlockThreads * kRunLength) {
    return {Family::kFoldColumns, true, length, LanesFor(length, kGroupLength, kBlockThreads)};
  }
  // Merging has little to read, so it gains more from short runs than from few blocks.
  const int run_length = merges ? kGroupLength : kRunLength;
  if (along_rows) return RowPass(length, run_length);
  const int most = merges
                       ? kBlockThreads / std::bit_ceil<uint32_t>(std::max(kSectorBytes / size, 4))
                       : MostColumnLanes(results, size);
  return {Family::kFoldColumns, false, length, LanesFor(length, run_length, most)};
}

}  // namespace

FoldPass RowPass(int64_t length, int run_length) {
  if (length <= kMaxShortRow) {
    return {Family::kFoldShortRows, false, length, LanesFor(length, kShortRunLength, kWarpThreads)};
  }
  const int lanes = std::max(LanesFor(length, run_length, kMaxRowLanes), kMinRowLanes);
  return {Family::kFoldRows, false, length, lanes};
}

int64_t FoldPass::chunk_length() const { return int64_t{lanes} * kRunLength; }
int64_t FoldPass::chunks() const { return DivideRoundingUp(length, chunk_length()); }

absl::InlinedVector<FoldPass, 3> OrderFold(bool fold_is_inner, int value_size, int partial_size,
                                           int64_t results, int64_t length) {
  const bool along_rows = results == 1 || (fold_is_inner && length > 1);
  absl::InlinedVector<FoldPass, 3> passes = {
      ChoosePass(along_rows, /*merges=*/false, value_size, results, length)};
  while (passes.back().chunks() > 1) {
    passes.push_back(
        ChoosePass(along_rows, /*merges=*/true, partial_size, results, passes.back().chunks()));
  }
  return passes;
}

}  // namespace arrayd::kernels::cuda
