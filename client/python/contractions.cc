#include "client/python/convert.h"

namespace arrayd::python {

void BindContractions(nb::module_& /*module*/) {}

}  // namespace arrayd::python
