#pragma once

#include "kernels/cuda/skeleton/sort_parameters.h"

// A binary search for each key. The generated source defines Element, and Compared to hold its
// values.
namespace arrayd::kernels::cuda {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1) Kernel(const SearchWork work) {
#pragma unroll 1
  for (Field i = work.tasks.first + ThreadInGrid(); i < work.tasks.end; i += ThreadsInGrid()) {
    const Compared key = Cast<Compared>(Read(At<Element>(work.keys) + i));
    Field low = 0;
    Field high = work.length;
#pragma unroll 1
    while (low < high) {
      const Field middle = (low + high) / 2;
      const Compared probed = Cast<Compared>(Read(At<Element>(work.sorted) + middle));
      if (work.right != 0 ? !SortsBefore::Apply(key, probed) : SortsBefore::Apply(probed, key)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    if (work.finds_bins != 0) {
      const Compared last = Cast<Compared>(Read(At<Element>(work.sorted) + work.length));
      low = (LessEqual::Apply(key, last) ? low : 0) - 1;
    }
    At<Field>(work.target)[i] = low;
  }
}

}  // namespace arrayd::kernels::cuda
