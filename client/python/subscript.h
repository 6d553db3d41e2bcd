// Python's subscripts, and NumPy's checks of what the client knows about them.
#pragma once

#include <absl/container/inlined_vector.h>

#include <span>

#include "client/python/convert.h"

namespace arrayd::python {

using Subscript = absl::InlinedVector<Index, 4>;

Slice ToSlice(PyObject* slice);

// The indices for the first `rank` axes of `array`. Raises for a position in a list or a host array
// that is out of range.
Subscript ToSubscript(H key, const Array& array, int rank);

// The same check of a contiguous NumPy array of intp.
void CheckPositions(H positions, std::int64_t axis, std::int64_t extent);

// Whether no index is a mask, or an array with an axis.
bool IsBasic(std::span<const Index> indices);

// NumPy stores a scalar in signed integers as the Python number that it holds, which has to fit.
// Gives that number, waiting for it if need be, unless `value` is sure to fit or is no scalar.
nb::object AsStored(H value, DType target);

}  // namespace arrayd::python
