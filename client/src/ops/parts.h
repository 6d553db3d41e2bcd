#pragma once

#include "arrayd/array.h"

namespace arrayd::client {

// Applies a function of real arrays to `a`, or to each part of a complex `a`. Unlike complex
// arithmetic, this keeps an infinity or NaN in one part out of the other.
template <class Function>
Array MapParts(const Array& a, const Function& function) {
  if (a.dtype() < DType::complex64) return function(a);
  Array result = a.copy(Order::keep);
  result.real().copy_from(function(a.real()));
  result.imag().copy_from(function(a.imag()));
  return result;
}

}  // namespace arrayd::client
