#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/arguments.h"
#include "kernels/cpu/loops/loops.h"

namespace arrayd::kernels::cpu {

// Asks for the memory of a later box in equal shares, between the loops over the current one. A
// processor's own prefetchers stop whenever a loop works on registers alone.
class Prefetcher {
 public:
  // Forgets all runs. Those added next are to be requested in this many shares.
  void Restart(int shares) {
    count_ = 0;
    shares_left_ = shares;
    done_ = longest_ = 0;
  }

  // The address need not be valid.
  void Add(uintptr_t address, int64_t bytes) {
    for (int i = 0; i < count_; ++i) {
      // A stencil reads each row several times.
      if (address - runs_[i].address + kLineBytes <= 2 * kLineBytes) return;
    }
    runs_[count_++] = {address, bytes};
    longest_ = std::max(longest_, bytes);
  }

  void RequestShare() {
    if (done_ >= longest_) return;
    const int64_t begin = done_;
    const auto lines = static_cast<uint32_t>((longest_ - done_ + kLineBytes - 1) / kLineBytes);
    done_ += (lines + shares_left_ - 1) / shares_left_ * kLineBytes;
    --shares_left_;
    for (int i = 0; i < count_; ++i) {
      const auto [address, bytes] = runs_[i];
      for (int64_t at = begin, end = std::min(done_, bytes); at < end; at += kLineBytes) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch(reinterpret_cast<const void*>(address + at));
      }
    }
  }

 private:
  struct Run {
    uintptr_t address;
    int64_t bytes;
  };

  std::array<Run, ir::kMaxOperands> runs_;
  int count_ = 0;
  uint32_t shares_left_ = 0;
  int64_t done_ = 0;
  int64_t longest_ = 0;
};

}  // namespace arrayd::kernels::cpu
