#pragma once

#include <cstddef>
#include <span>

#include "kernels/cpu/runtime/thread_pool.h"

namespace arrayd::kernels::cpu {

// The bytes that all the pool's seats together read and write in a second, as they update `memory`
// in place. The work waits its turn like any other, and time without a seat does not count.
double MeasureBandwidth(ThreadPool& pool, Share& share, std::span<std::byte> memory);

}  // namespace arrayd::kernels::cpu
