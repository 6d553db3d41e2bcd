#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/loops/loops.h"
#include "proto/model/dtype.h"

namespace arrayd::kernels::cpu {

// One thread's piece of a matrix product: c = a @ b, or c += a @ b.
struct PartialProduct {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  Plane a;
  Plane b;
  Plane c;  // Its rows are dense.
  bool adds;
};

// Takes any strides. It is quickest if b's rows are dense and wide, or else if a's rows and b's
// columns are dense.
using ProductLoop = void (*)(const PartialProduct& product);

// For any dtype but float16.
ProductLoop FindProductLoop(model::DType dtype);

}  // namespace arrayd::kernels::cpu
