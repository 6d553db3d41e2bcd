#include "client/python/convert.h"

namespace arrayd::python {

void BindMapping(nb::module_& /*module*/) {}

}  // namespace arrayd::python
