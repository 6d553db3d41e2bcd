#pragma once

#include "kernels/cuda/skeleton/row_table.cuh"

// Fills a cleared RowTable. Which slot an offset gets depends on timing, but not which row wins it.
namespace arrayd::kernels::cuda {

ARRAYD_HD void Claim(const RowTable& table, UInt32 row) {
  const Field offset = OffsetOf(table, row);
#pragma unroll 1
  for (UInt32 slot = FirstSlot(table, offset);; slot = NextSlot(table, slot)) {
    UInt32* entry = At<UInt32>(table.slots) + slot;
    const UInt32 held = atomicCAS(entry, 0U, row + 1);
    if (held == 0) return;
    if (OffsetOf(table, held - 1) == offset) {
      if (held <= row) atomicMax(entry, row + 1);
      return;
    }
  }
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const ClaimWork work) {
#pragma unroll 1
  for (Field i = work.tasks.first + ThreadInGrid(); i < work.tasks.end; i += ThreadsInGrid()) {
    Claim(work.table, i);
  }
}

}  // namespace arrayd::kernels::cuda
