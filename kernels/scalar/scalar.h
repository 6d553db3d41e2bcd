#pragma once

// Each elementwise op's arithmetic, with NumPy's meaning, for the host compiler and for NVRTC.
// Every row of ARRAYD_ELEMENTWISE_OPS has a functor, called as Add::Apply(a, b), that takes each of
// the row's loop types but Float16. Only Cast, Where and Nextafter take that.
#include "kernels/scalar/arithmetic.h"
#include "kernels/scalar/cast.h"
#include "kernels/scalar/elementary.h"
#include "kernels/scalar/fold.h"
#include "kernels/scalar/logic.h"
#include "kernels/scalar/order.h"
#include "kernels/scalar/random.h"
#include "kernels/scalar/representation.h"
#include "kernels/scalar/types.h"
