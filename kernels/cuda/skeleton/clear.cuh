#pragma once

// The generated source defines Entry.
namespace arrayd::kernels::cuda {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const ClearWork work) {
  const Field kept = work.kept == 0 ? 0 : *At<Field>(work.kept);
#pragma unroll 1
  for (Field i = work.tasks.first + ThreadInGrid(); i < work.tasks.end; i += ThreadsInGrid()) {
    if (i >= kept) At<Entry>(work.entries)[i] = {};
  }
}

}  // namespace arrayd::kernels::cuda
