#pragma once

#include <chrono>

#include "server/memory/places.h"

// Gives memory back once the daemon has no use for it. Each Tend returns when it is next due.
namespace arrayd::server {

// Each of malloc's arenas keeps the pages of its busiest moment, so their sum creeps up as sessions
// come and go.
class HeapTrimmer {
 public:
  using Clock = std::chrono::steady_clock;

  // Trims some time after the daemon has been busy.
  Clock::time_point Tend(bool busy);

 private:
  Clock::time_point due_ = Clock::time_point::max();
};

// Empties the pools' caches and the devices' own. A busy daemon would soon need them again, and
// giving memory back to a GPU may stall it, so that waits until the daemon has long been idle.
class DeviceTrimmer {
 public:
  using Clock = std::chrono::steady_clock;

  Clock::time_point Tend(bool busy, const memory::Places& places);

 private:
  Clock::time_point due_ = Clock::time_point::max();
};

}  // namespace arrayd::server
