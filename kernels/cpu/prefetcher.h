#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/cpu/loops.h"
#include "kernels/program.h"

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
    const int64_t end = done_ + static_cast<uint32_t>(longest_ - done_) / shares_left_--;
    for (; done_ < end; done_ += kLineBytes) {
      for (int i = 0; i < count_; ++i) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const auto* line = reinterpret_cast<const void*>(runs_[i].address + done_);
        if (done_ < runs_[i].bytes) __builtin_prefetch(line);
      }
    }
  }

 private:
  struct Run {
    uintptr_t address;
    int64_t bytes;
  };

  std::array<Run, kMaxOperands> runs_;
  int count_ = 0;
  uint32_t shares_left_ = 0;
  int64_t done_ = 0;
  int64_t longest_ = 0;
};

}  // namespace arrayd::kernels::cpu
