// Calling elementwise functions from the slots of Python types.
#pragma once

#include <exception>
#include <new>
#include <span>

#include "arrayd/functions.h"
#include "client/python/convert.h"

namespace arrayd::python {

// For a function with one result. `objects` are its operands, and `out` is None or an array.
nb::object Apply(const Ufunc& ufunc, std::span<const nb::handle> objects, nb::handle out);

// Python calls slots directly, so nanobind does not translate what they throw.
template <class Body>
PyObject* Slot(const Body& body) noexcept {
  try {
    try {
      return body().release().ptr();
    } catch (nb::python_error& error) {
      error.restore();
    } catch (const std::bad_alloc&) {
      PyErr_NoMemory();
    } catch (...) {
      SetPythonError(std::current_exception());
    }
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

void BindUfunc(nb::module_& module);

}  // namespace arrayd::python
