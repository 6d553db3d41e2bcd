#pragma once

#include "proto/scalar/types.h"

namespace arrayd::kernels::cuda {

template <class Functor, class... Operands>
ARRAYD_HD_LONG auto OutOfLine(Operands... operands) {
  return Functor::Apply(operands...);
}

}  // namespace arrayd::kernels::cuda
