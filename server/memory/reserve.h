#pragma once

#include <algorithm>
#include <cstdint>

namespace arrayd::memory {

// How much of `total` a tenant with no quota must leave free for the others, if it holds `held`:
// as much again, up to a sixteenth. So one alone gets nearly all, and each later one half of what
// is left.
inline int64_t ReserveOf(int64_t total, int64_t held) { return std::min(held, total / 16); }

// The same for bytes. The reserve of a tiny device would be of no use to anybody.
inline int64_t ReservedBytes(int64_t total, int64_t held) {
  constexpr int64_t kLeastTotal = 16 << 20;
  return total < kLeastTotal ? 0 : ReserveOf(total, held);
}

}  // namespace arrayd::memory
