#pragma once

#include <nanobind/nanobind.h>

namespace arrayd::python {

void BindProfile(nanobind::module_& module);

}  // namespace arrayd::python
