#pragma once

#include <cstdint>
#include <vector>

#include "kernels/arguments.h"

namespace arrayd::kernels {

// Kernels that run together a band of rows at a time, so that what one stores is still in the cache
// when the next loads it. The bits are those of running each whole, in order.
//
// A row is one index of the first `rank` axes, which every stage has, with the same lengths, and
// none folds. In a row, a stage loads only what earlier ones stored in that row, or what none
// stores. No stage has a position step.
struct Bands {
  // An operand without `data`, which lies in a temporary. Its strides step over whole rows of that.
  struct Use {
    int operand = 0;
    int temporary = 0;
    int64_t offset = 0;  // Within a row.
  };

  struct Stage {
    Program program;
    Arguments arguments;
    std::vector<Use> uses;
  };

  int rank = 0;
  std::vector<Stage> stages;
  // The bytes in a row of each temporary: a dense array of which only a band ever exists.
  std::vector<int64_t> temporaries;
};

}  // namespace arrayd::kernels
