#pragma once

#include "kernels/cuda/skeleton/row_table.cuh"

// Gathers or scatters. The generated source defines Element, an unsigned integer.
namespace arrayd::kernels::cuda {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const MoveWork work) {
  if (work.veto != 0 && *At<unsigned char>(work.veto) != 0) return;
#pragma unroll 1
  for (Field i = work.tasks.first + ThreadInGrid(); i < work.tasks.end; i += ThreadsInGrid()) {
    const Offsets offsets = Locate(work.walk, i);
    const Field row = offsets.of[2];
    const Field offset = OffsetOf(work.table, row);
    Element* indexed = At<Element>(work.indexed + offset * work.unit + offsets.of[0]);
    Element* listed = At<Element>(work.listed + offsets.of[1]);
    if (work.scatters == 0) {
      *listed = *indexed;
    } else if (work.table.slots == 0 || IsLastWithItsOffset(work.table, row, offset)) {
      *indexed = *listed;
    }
  }
}

}  // namespace arrayd::kernels::cuda
