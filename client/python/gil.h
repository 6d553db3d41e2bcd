// How the client's waits and threads get along with Python's global lock.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <memory>

namespace arrayd::python {

// The two hooks of ConnectOptions.
void BlockWithoutGil(const std::function<void()>& block);
void CheckSignals();

// An owner that any thread may drop at any time. It never takes the GIL, which a thread that waits
// for this one may hold, and which ends with the interpreter; it leaves the reference for Python.
std::shared_ptr<void> Share(nanobind::handle object);

// Call when the interpreter starts to exit. Objects still shared after that are never freed.
void StopCollecting();

}  // namespace arrayd::python
