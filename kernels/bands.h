#pragma once

#include <cstdint>
#include <optional>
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

// Of a device on which a thread keeps its own points of a row in registers. It takes only bands of
// this form, which between them keep to the limits of one ir::Program:
// - There is a fold. All folds have one shape, are inner, and fold each row to one result.
// - Any other stage has that shape too, or has one point in a row.
// - What an earlier stage stored is loaded at the same point, or is one for the whole row.
struct RegisterLimits {
  int64_t row_points = 0;
  // What is held for a point: the stages' results, and the inputs that differ from row to row.
  // BandLimits::row_bytes counts the same.
  int point_bytes = 0;
  int instructions = 0;  // Of all the stages.
};

// The bands that a device runs, and gains by.
struct BandLimits {
  int64_t least_points = INT64_MAX;  // Of a fold, and of the last stage.
  int64_t row_bytes = 0;             // For one row of all that passes between the stages.
  std::optional<RegisterLimits> in_registers;
};

}  // namespace arrayd::kernels
