#pragma once

#include <cstddef>
#include <cstdint>

// Memory from malloc, aligned to a cache line.
namespace arrayd::kernels::cpu {

// Each of malloc's arenas keeps the pages of its busiest moment, and by default there are eight for
// each of the machine's cores. This leaves about one for each core that the process may use. It
// must come before the process has many threads.
void LimitHeapArenas();

// Uncleared, or null.
std::byte* AllocateOnHeap(int64_t bytes);
// The pages of a block that is not small go back to the system at once: malloc would keep them, in
// an arena that perhaps no other thread draws on.
void FreeOnHeap(std::byte* data, int64_t bytes);

}  // namespace arrayd::kernels::cpu
