#include "client/python/convert.h"

namespace arrayd::python {

void BindSorting(nb::module_& /*module*/) {}

}  // namespace arrayd::python
