#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/routine.h"

namespace arrayd::kernels::cpu {

// A task's part: the mask's bytes `begin` to `end` - 1 make the entries `found` to `limit` - 1.
struct MaskPart {
  int64_t begin;
  int64_t end;
  int64_t found;
  int64_t limit;
};

struct MaskLoops {
  int64_t (*count)(const std::byte* mask, int64_t length);
  // These write no entry outside their part.
  void (*list_positions)(const Nonzero& nonzero, MaskPart part);
  void (*list_elements)(const Compress& compress, MaskPart part);
};

const MaskLoops& FindMaskLoops();

}  // namespace arrayd::kernels::cpu
