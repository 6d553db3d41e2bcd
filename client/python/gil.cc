#include "client/python/gil.h"

#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <utility>
#include <vector>

#include "client/python/interrupted.h"

namespace arrayd::python {
namespace {

// Not null while this thread has given up the GIL to wait.
thread_local PyThreadState* suspended = nullptr;

void Suspend() { suspended = PyEval_SaveThread(); }

void Resume() noexcept {
  try {
    PyEval_RestoreThread(std::exchange(suspended, nullptr));
  } catch (...) {
    // An exiting Python ends daemon threads by unwinding them, which our destructors would not
    // survive. Parking the thread is as good.
    while (true) pause();
  }
}

template <void (*kEnter)(), void (*kLeave)()>
struct Scope {
  Scope() { kEnter(); }
  ~Scope() { kLeave(); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
};

// References that their owners have dropped without the GIL.
struct Orphans {
  std::mutex mutex;
  std::vector<PyObject*> objects;
  bool collecting = true;
};

Orphans& TheOrphans() {
  // Never destroyed, because a session's threads may outlive static objects.
  static Orphans* const orphans = [] {
    const auto unlock = [] { TheOrphans().mutex.unlock(); };
    pthread_atfork([] { TheOrphans().mutex.lock(); }, unlock, unlock);
    return new Orphans;
  }();
  return *orphans;
}

int Collect(void* /*unused*/) {
  Orphans& orphans = TheOrphans();
  std::vector<PyObject*> objects;
  {
    const std::lock_guard lock(orphans.mutex);
    objects.swap(orphans.objects);
  }
  for (PyObject* object : objects) Py_DECREF(object);
  return 0;
}

void Abandon(PyObject* object) {
  Orphans& orphans = TheOrphans();
  const std::lock_guard lock(orphans.mutex);
  if (!orphans.collecting) return;
  orphans.objects.push_back(object);
  if (orphans.objects.size() == 1) Py_AddPendingCall(Collect, nullptr);
}

}  // namespace

void BlockWithoutGil(const std::function<void()>& block) {
  if (Py_IsInitialized() == 0 || PyGILState_Check() == 0) return block();
  const Scope<Suspend, Resume> without_gil;
  block();
}

void CheckSignals() {
  if (suspended == nullptr) return;
  const Scope<Resume, Suspend> with_gil;
  if (PyErr_CheckSignals() == 0) return;
  nanobind::python_error error;
  ClearOwnFramesSoon();
  throw error;
}

std::shared_ptr<void> Share(nanobind::handle object) {
  // Only the main thread runs pending calls, and it may be asleep.
  Collect(nullptr);
  return {object.inc_ref().ptr(), Abandon};
}

void StopCollecting() {
  Orphans& orphans = TheOrphans();
  const std::lock_guard lock(orphans.mutex);
  orphans.collecting = false;
}

}  // namespace arrayd::python
