#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/gpusim/fault.h"
#include "tests/gpusim/gpusim.h"
#include "tests/gpusim/ptx/program.h"

namespace arrayd::gpusim {

class GlobalMemory;

using Dim3 = std::array<uint32_t, 3>;

struct Launch {
  const Program* program = nullptr;
  Dim3 grid = {};
  Dim3 block = {};
  uint32_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;
  // How many blocks the device holds at once.
  uint32_t resident_blocks = 1;
  uint64_t watchdog = 0;
  uint64_t seed = 0;
};

// Runs a kernel to its end on this thread and counts its work. Throws the first Fault it meets.
void RunKernel(Launch& launch, GlobalMemory& memory);

// Runs only its first block, and returns that work instead of counting it.
GpusimCounters RunFirstBlock(Launch& launch, GlobalMemory& memory);

}  // namespace arrayd::gpusim
