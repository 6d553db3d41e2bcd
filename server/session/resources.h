#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "kernels/device.h"
#include "server/memory/pool.h"

namespace arrayd::session {

// What all sessions share.
struct Resources {
  kernels::Device& device;
  memory::Pool& pool;
  // How long a session must be silent before pending work starts unasked.
  std::chrono::milliseconds idle_delay;
  // How long a client may be silent when something is waiting for it.
  std::chrono::seconds timeout;
  std::atomic<int64_t> sessions = 0;
};

}  // namespace arrayd::session
