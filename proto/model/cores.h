#pragma once

#include <sched.h>

namespace arrayd::model {

// Linux may wake a thread on its waker's core, and leave both there for milliseconds while another
// core idles. Narrowing the thread's affinity for a moment moves it at once.
inline void LeaveCore(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core) return;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof(others), &others) != 0) return;
  sched_setaffinity(0, sizeof(allowed), &allowed);
}

}  // namespace arrayd::model
