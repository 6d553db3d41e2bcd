#include "client/python/convert.h"

namespace arrayd::python {

void BindManipulation(nb::module_& /*module*/) {}

}  // namespace arrayd::python
