#pragma once

#include <cstdint>

namespace arrayd::bench {

// The workload `chain` as one loop, compiled for this very processor and spread over every core.
void HandFusedChain(const float* a, const float* b, const float* c, const float* d, float* out,
                    int64_t size);

}  // namespace arrayd::bench
