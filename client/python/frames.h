#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "client/src/profile/findings.h"

namespace arrayd::python {

// A site is the line of the innermost frame whose file starts with none of `skipped`, a tuple of
// strings. Describing sites and destroying the locator need the GIL.
std::unique_ptr<client::SourceLocator> LocateByFrames(nanobind::tuple skipped);

}  // namespace arrayd::python
