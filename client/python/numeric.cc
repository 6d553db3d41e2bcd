#include "client/python/convert.h"

namespace arrayd::python {

void BindNumeric(nb::module_& /*module*/) {}

}  // namespace arrayd::python
