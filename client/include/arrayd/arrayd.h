// The arrayd client: arrays that live in a daemon, with NumPy's names and rules.
//
//   auto session = arrayd::connect();
//   auto x = session.from_host(std::span(data), {rows, cols});
//   auto z = (x - x.mean(0)) / x.std(0);            // Returns at once.
//   std::vector<float> out = z.to_vector<float>();  // Waits.
//
// Sessions, arrays, streams and events are shared pointers in spirit: copies are cheap and name the
// same thing, and any number of threads may call their const members at once.
#pragma once

#include "arrayd/array.h"
#include "arrayd/arrow.h"
#include "arrayd/bits.h"
#include "arrayd/calculus.h"
#include "arrayd/contractions.h"
#include "arrayd/creation.h"
#include "arrayd/device.h"
#include "arrayd/dlpack.h"
#include "arrayd/dtype.h"
#include "arrayd/editing.h"
#include "arrayd/einsum.h"
#include "arrayd/error.h"
#include "arrayd/fft.h"
#include "arrayd/functions.h"
#include "arrayd/indexing.h"
#include "arrayd/kernel.h"
#include "arrayd/linalg.h"
#include "arrayd/manipulation.h"
#include "arrayd/mapping.h"
#include "arrayd/npy.h"
#include "arrayd/numeric.h"
#include "arrayd/operand.h"
#include "arrayd/polynomials.h"
#include "arrayd/pool.h"
#include "arrayd/profile.h"
#include "arrayd/random.h"
#include "arrayd/routines.h"
#include "arrayd/safetensors.h"
#include "arrayd/session.h"
#include "arrayd/shape.h"
#include "arrayd/signal.h"
#include "arrayd/sorting.h"
#include "arrayd/statistics.h"
#include "arrayd/stream.h"
#include "arrayd/top_k.h"
#include "arrayd/type_info.h"
#include "arrayd/typed_array.h"
#include "arrayd/typed_math.h"
#include "arrayd/vec.h"
#include "arrayd/views.h"
