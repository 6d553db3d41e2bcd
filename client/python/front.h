// A front stands before a Python function, and answers its plain calls with no Python frame.
//
// The function stays the definition: it has the signature and the documentation, and gets every
// call that the front declines. So a plain call never needs to handle vectors, scalars, devices,
// pools or other libraries' arrays.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "client/python/convert.h"

namespace arrayd::python {

using Arguments = std::span<const H>;

struct PlainCall {
  static constexpr size_t kMostParameters = 4;
  // As `parameters`: it gets the positional arguments as they are, and no call with keywords.
  static constexpr size_t kAsGiven = 0;

  // How many of the function's first parameters it gets, with their defaults filled in. A call
  // that gives any other a value of its own goes to the function.
  size_t parameters;
  // Declines by returning no object, before it has had any effect.
  nb::object (*answer)(Arguments arguments);
};

// Raises unless there is one of that name.
PlainCall FindPlainCall(std::string_view name);

void BindFront(nb::module_& module);
void BindPlainCalls(nb::module_& module);

}  // namespace arrayd::python
