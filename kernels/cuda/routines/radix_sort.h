#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/cuda/routines/routine_launcher.h"
#include "kernels/cuda/routines/scan_plan.h"
#include "kernels/cuda/skeleton/sort_parameters.h"

// Each pass counts a digit in every segment, takes running sums of the counts, and scatters, so no
// block ever waits for another.
namespace arrayd::kernels::cuda {

enum RadixKernel : uint8_t { kCountDigits = kScanKernel + 1, kScatterDigits, kAfterRadixKernels };

// The first of a plan's sources.
std::vector<std::string> RadixSources(model::DType dtype, bool partitions = false);

KeyRule KeyRuleOf(model::DType dtype, bool descending);

struct Segments {
  int64_t length = 0;
  int64_t per_row = 0;

  int64_t CountBytes(int64_t rows) const { return rows * per_row * kDigits * kWordBytes; }
};

Segments SegmentsOf(int64_t rows, int64_t length);

// The addresses of elements and of their cargo, as RadixWork takes them.
struct Buffers {
  Field elements = 0;
  Field cargo = 0;
};

struct RadixSort {
  KeyRule rule;
  int element_bytes = kWordBytes;
  int passes = 1;
  int64_t rows = 1;
  int64_t length = 1;
  Segments segments;
  Field counts = 0;
  Buffers source;
  // Passes write to these two in turn, ending with `result`.
  Buffers result;
  Buffers spare;
  bool wants_only_cargo = false;
  // For the one pass of a partition.
  Field pivots = 0;
  Field pivot_count = 0;
};

absl::Status SortByDigits(const Launcher& launcher, const RadixSort& sort);

}  // namespace arrayd::kernels::cuda
