#include <algorithm>
#include <bit>

#include "kernels/cuda/routines/move_rows.h"

namespace arrayd::kernels::cuda {
namespace {

enum Kernel : uint8_t { kClearTable = kMoveKernel + 1, kClaimRows };

// Two slots, which is one word to clear.
constexpr int64_t kTableBytesPerRow = kWordBytes;
// Its offset, and a slot that is read and written.
constexpr int64_t kClaimCost = CostOf(kWordBytes + 2 * int64_t{kSectorBytes}, 60);

MoveWork WorkOf(const Scatter& rows) {
  return {.table = TableOf(rows), .scatters = 1, .veto = FieldOf(rows.veto)};
}

}  // namespace

// Within a chunk of rows a table picks the winners, and a later chunk overwrites an earlier one.
template <>
RoutinePlan PlanOne(const Scatter& rows, LaunchLimits limits) {
  if (rows.count == 1 || rows.listed.strides[0] == 0) {
    return {.sources = {MoveSource(rows.dtype)}, .run = [=](std::byte*, LaunchSink sink) {
              return MoveRows({limits, sink}, rows, WorkOf(rows), 0, rows.count);
            }};
  }
  const int64_t most = std::clamp<int64_t>(
      kBatchScratchMultiple * limits.scratch_bytes / kTableBytesPerRow, 1 << 10, 1 << 30);
  const int64_t chunk = std::bit_floor<uint64_t>(most);
  // No more slots are claimed than there are rows to write to.
  const int64_t claimed = std::min({chunk, rows.count, rows.extent > 0 ? rows.extent : chunk});
  const int64_t capacity = std::bit_ceil<uint64_t>(claimed);
  const int64_t at_once = capacity == chunk ? chunk : int64_t{1} << 30;
  const auto run = [=](std::byte* scratch, LaunchSink sink) {
    const Launcher launcher{limits, sink};
    MoveWork work = WorkOf(rows);
    work.table.slots = FieldOf(scratch);
    work.table.bits = static_cast<Field>(std::bit_width<uint64_t>(capacity));
    for (int64_t first = 0; first < rows.count; first += at_once) {
      const int64_t count = std::min(at_once, rows.count - first);
      work.table.offsets = FieldOf(rows.offsets) + first * kWordBytes;
      ARRAYD_RETURN_IF_ERROR(launcher.InSlices(kClearTable, ClearWork{.entries = work.table.slots},
                                               ClearTasks(capacity)));
      ARRAYD_RETURN_IF_ERROR(
          launcher.InSlices(kClaimRows, ClaimWork{.table = work.table}, {count, kClaimCost}));
      ARRAYD_RETURN_IF_ERROR(MoveRows(launcher, rows, work, first, count));
    }
    return absl::OkStatus();
  };
  return {{MoveSource(rows.dtype), ClearSource(), SourceOf("claim_rows")},
          capacity * kTableBytesPerRow,
          run};
}

}  // namespace arrayd::kernels::cuda
