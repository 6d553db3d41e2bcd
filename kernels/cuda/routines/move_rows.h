#pragma once

#include <string>

#include "kernels/cuda/routines/routine_launcher.h"
#include "kernels/cuda/routines/routine_plan.h"

// What gathers and scatters share: the host's side of skeleton/move_rows.cuh.
namespace arrayd::kernels::cuda {

// The place of MoveSource among a plan's sources.
inline constexpr int kMoveKernel = 0;

std::string MoveSource(model::DType dtype);

// Moves `count` rows, from row `first`, where the offsets of the table in `work` start. The caller
// sets that table, `scatters` and `veto`.
absl::Status MoveRows(const Launcher& launcher, const IndexedRows& rows, MoveWork work,
                      int64_t first, int64_t count);

// The table that has every row, and no slots.
inline RowTable TableOf(const IndexedRows& rows) {
  return {.offsets = FieldOf(rows.offsets), .extent = static_cast<Field>(rows.extent)};
}

}  // namespace arrayd::kernels::cuda
