#pragma once

#include <cstddef>
#include <cstdint>

#include "proto/model/dtype.h"
#include "proto/scalar/types.h"

namespace arrayd::kernels::cpu {

// Bins of about equal width, which need no search. Nearest never falls as x rises, so if it gives
// each edge its own number, an element lies in one of the two bins beside its nearest edge.
struct EvenBins {
  // From 0 to `bins` whatever x is.
  ARRAYD_HD int32_t Nearest(double x) const {
    const double place = (x - first) * per_unit + 0.5;
    const double above_zero = place > 0 ? place : 0;
    return static_cast<int32_t>(above_zero < bins ? above_zero : bins);
  }

  const std::byte* edges;
  double first;
  double per_unit;  // Positive.
  double bins;
};

// Gives each element its bin, or a number outside them.
using EvenBinsLoop = void (*)(EvenBins bins, const std::byte* elements, int64_t* found,
                              int64_t count);

// For float32 and float64.
EvenBinsLoop FindEvenBinsLoop(model::DType dtype);

}  // namespace arrayd::kernels::cpu
