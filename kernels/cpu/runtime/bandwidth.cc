#include "kernels/cpu/runtime/bandwidth.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/loops/loops.h"
#include "kernels/meter.h"

namespace arrayd::kernels::cpu {

double MeasureBandwidth(ThreadPool& pool, Share& share, std::span<std::byte> memory) {
  constexpr int64_t kTaskBytes = 256 << 10;
  constexpr int kPasses = 3;
  static constexpr std::atomic<bool> kNever = false;
  const int64_t tasks = std::ssize(memory) / kTaskBytes;
  const auto part = [&](int64_t index) { return memory.data() + index * kTaskBytes; };
  pool.Run({share, kNever}, tasks, [&](int64_t index) { std::memset(part(index), 1, kTaskBytes); });

  Meter::Duration least = Meter::Duration::max();
  for (int pass = 0; pass < kPasses; ++pass) {
    Meter meter;
    const Meter::Scope scope(&meter);
    pool.Run({share, kNever}, tasks, [&](int64_t index) {
      std::memmove(part(index), part(index) + kLineBytes, kTaskBytes - kLineBytes);
    });
    least = std::min(least, meter.charged());
  }
  if (least.count() == 0) return 0;
  return 2.0 * tasks * kTaskBytes * pool.seats() / std::chrono::duration<double>(least).count();
}

}  // namespace arrayd::kernels::cpu
