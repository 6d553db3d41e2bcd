#include "client/python/convert.h"

namespace arrayd::python {

void BindPlaces(nb::module_& /*module*/) {}

}  // namespace arrayd::python
