#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/cuda/program/variant.h"
#include "kernels/cuda/skeleton/parameters.h"

namespace arrayd::kernels::cuda {

// One pass of a fold cuts `length` values into chunks and leaves a partial result for each.
struct FoldPass {
  Family family = Family::kFoldColumns;
  bool untuned = false;
  int64_t length = 0;
  int lanes = 1;  // Runs in a chunk; a power of two.

  int64_t chunk_length() const;
  int64_t chunks() const;
};

// A tuned pass along rows. By default it is the first of its fold.
FoldPass RowPass(int64_t length, int run_length = kRunLength);

// The passes that fold `length` values into each of `results`; the last has one chunk. They fix the
// order of combining, so they depend on nothing that fusion or the choice of GPU could change.
//
// No pass is more than a few roundings deeper than a balanced tree, whereas NumPy's pairwise sum
// is eleven deeper.
//
// skeleton/sum_list.cuh follows the same order for one result, where only the device has the
// length.
absl::InlinedVector<FoldPass, 3> OrderFold(bool fold_is_inner, int value_size, int partial_size,
                                           int64_t results, int64_t length);

}  // namespace arrayd::kernels::cuda
