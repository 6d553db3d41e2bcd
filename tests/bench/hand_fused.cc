#include "tests/bench/hand_fused.h"

#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>

namespace arrayd::bench {

void HandFusedChain(const float* a, const float* b, const float* c, const float* d, float* out,
                    int64_t size) {
  tbb::parallel_for(
      tbb::blocked_range<int64_t>(0, size),
      [=](const tbb::blocked_range<int64_t>& part) {
        for (int64_t i = part.begin(), end = part.end(); i < end; ++i) {
          out[i] = 2.5F * a[i] + b[i] * c[i] - d[i] / (1.0F + a[i] * a[i]);
        }
      },
      tbb::static_partitioner());
}

}  // namespace arrayd::bench
