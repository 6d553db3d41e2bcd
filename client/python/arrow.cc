#include "client/python/convert.h"

namespace arrayd::python {

void BindArrow(nb::module_& /*module*/) {}

}  // namespace arrayd::python
