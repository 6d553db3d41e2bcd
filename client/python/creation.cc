#include "client/python/convert.h"

namespace arrayd::python {

void BindCreation(nb::module_& /*module*/) {}

}  // namespace arrayd::python
