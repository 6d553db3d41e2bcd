#include "client/python/convert.h"

namespace arrayd::python {

void BindRandom(nb::module_& /*module*/) {}

}  // namespace arrayd::python
