#pragma once

#include <cstdint>

namespace arrayd::gpusim {

// SplitMix64. Unlike the distributions of <random>, it gives one schedule on every platform.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }
  uint64_t Below(uint64_t bound) { return Next() % bound; }
  bool OneIn(uint64_t odds) { return Below(odds) == 0; }

 private:
  uint64_t state_;
};

}  // namespace arrayd::gpusim
