#pragma once

#include <nanobind/nanobind.h>

namespace arrayd::python {

void BindKernelBuilder(nanobind::module_& module);
void BindKernel(nanobind::module_& module);

}  // namespace arrayd::python
