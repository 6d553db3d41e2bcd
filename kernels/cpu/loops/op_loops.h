#pragma once

#include <cstdint>

#include "kernels/cpu/loops/loops.h"

namespace arrayd::kernels::cpu {

// The loop that gives one op by itself the bits that it has in any kernel.
struct OpLoop {
  // Which Find function it comes from.
  enum class Family : uint8_t { kVector, kDraw, kMath, kDivision, kScalar };

  Loop loop;  // Null if the op does not compute in the dtype.
  Family family;
};
OpLoop FindOpLoop(model::Op op, model::DType dtype);

}  // namespace arrayd::kernels::cpu
