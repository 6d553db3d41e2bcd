#pragma once

#include <algorithm>
#include <cstdint>

// A cost is an estimated time, in picoseconds of one multiprocessor of an H100. It decides where
// work is cut into slices, and never a bit of a result.
namespace arrayd::kernels::cuda {

// From the data sheet, less a tenth: 132 multiprocessors share 3 TB/s, and each starts 128
// instructions a cycle at 1.7 GHz.
inline constexpr int64_t kByteCost = 48;
inline constexpr int64_t kInstructionCost = 5;

// The least that memory moves, and so what an element costs if its neighbours are not wanted.
inline constexpr int kSectorBytes = 32;

// Up to this, a kernel takes about as long as launching it does.
inline constexpr int64_t kSmallLaunchCost = int64_t{1} << 23;

// Moving and computing overlap. An instruction on 64-bit numbers counts twice.
constexpr int64_t CostOf(int64_t bytes, int64_t instructions) {
  return std::max(bytes * kByteCost, instructions * kInstructionCost);
}

}  // namespace arrayd::kernels::cuda
