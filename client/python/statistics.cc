#include "client/python/convert.h"

namespace arrayd::python {

void BindStatistics(nb::module_& /*module*/) {}

}  // namespace arrayd::python
