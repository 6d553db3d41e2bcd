#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace arrayd::gpusim {

// What undefined memory and undefined results hold. It is a NaN in every float format and a large
// value in every integer one, so it cannot vanish in a sum as a random tiny float would.
inline constexpr uint64_t kGarbage = 0x7FF5'7FFB'7FF9'7FFD;

inline void FillWithGarbage(std::byte* data, size_t size) {
  const size_t whole = size - size % sizeof kGarbage;
  for (size_t i = 0; i < whole; i += sizeof kGarbage) {
    std::memcpy(data + i, &kGarbage, sizeof kGarbage);
  }
  if (whole != size) std::memcpy(data + whole, &kGarbage, size - whole);
}

}  // namespace arrayd::gpusim
