#pragma once

#include <cstdint>

#include "tests/gpusim/gpusim.h"

namespace arrayd::gpusim {

void Count(uint64_t GpusimCounters::* counter, int64_t change = 1);
void Count(const GpusimCounters& changes);
GpusimCounters ReadCounters();

// Starts again from zero, in the file at `path` or, if that is null, in private memory.
void RestartCounters(const char* path);

}  // namespace arrayd::gpusim
