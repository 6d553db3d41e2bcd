// NumPy's many spellings of integers, shapes, axes and dtypes, each brought to one.
#pragma once

#include <cstdint>
#include <optional>

#include "client/python/convert.h"

namespace arrayd::python {

// An extent or an axis, which no boolean is.
std::int64_t ToExtent(H value);
// A lone integer is a list of one.
Shape ToShape(H value);
Axes ToAxes(H value);
// Absent unless it is a common spelling of a dtype of numbers. None is float64.
std::optional<DType> CommonDType(H value);

void BindSpellings(nb::module_& module);

}  // namespace arrayd::python
