#pragma once

#include <cstdint>
#include <string>

#include "kernels/arguments.h"

namespace arrayd::kernels::cuda {

// Each has a file in kernels/cuda/skeleton.
enum class Family : uint8_t { kMap, kTiles, kFoldRows, kFoldShortRows, kFoldColumns };

// With a program, all that decides a kernel's source. It holds no size, address or scalar.
struct Variant {
  Family family = Family::kMap;
  // Folds the partial results of the program's fold, read from operand 0, into operand 1.
  bool merges = false;
  bool wide_index = false;
  // Whether packets move in one access each. If not, the width is 1.
  bool packed = false;
  uint8_t width = 1;   // Points in a packet.
  uint8_t unroll = 1;  // Packets that a thread loads before it uses any.
  uint8_t outer_rank = 1;
  uint8_t inner_rank = 0;
  // Sets of operands, a bit for each.
  uint64_t broadcast = 0;
  uint64_t staged = 0;

  bool operator==(const Variant&) const = default;
};

// Equal only for kernels with equal source. All programs with the same fold and dtype share the
// kernels that merge.
std::string KernelKey(const Program& program, const Variant& variant);

}  // namespace arrayd::kernels::cuda
