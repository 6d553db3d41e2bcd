#include "client/python/interrupted.h"

#include <nanobind/nanobind.h>

#include <string_view>

namespace arrayd::python {
namespace {

namespace nb = nanobind;

bool IsOwn(nb::handle frame) {
  const nb::object module = frame.attr("f_globals").attr("get")("__name__");
  if (!nb::isinstance<nb::str>(module)) return false;
  return std::string_view(nb::borrow<nb::str>(module).c_str()).starts_with("arrayd.");
}

// Takes over a list of frames, the outermost last.
int Clear(void* list) {
  nb::list frames = nb::steal<nb::list>(static_cast<PyObject*>(list));
  try {
    for (nb::handle frame : frames) frame.attr("clear")();
  } catch (const nb::python_error&) {
    // One of them is still handling the exception.
    if (Py_AddPendingCall(Clear, list) == 0) frames.release();
  }
  return 0;
}

}  // namespace

void ClearOwnFramesSoon() {
  nb::list frames;
  // Only those between the wait and the user's call: any further out may catch the exception.
  for (nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
       frame.is_valid() && !frame.is_none() && IsOwn(frame); frame = frame.attr("f_back")) {
    frames.append(frame);
  }
  if (!frames.empty() && Py_AddPendingCall(Clear, frames.ptr()) == 0) frames.release();
}

}  // namespace arrayd::python
