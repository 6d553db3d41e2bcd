#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "tests/harness/child_process.h"

namespace arrayd::wire_test {

// Whether `holds` comes true before patience ends. Asks seldom enough for a session to go idle.
inline bool Eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + harness::kPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
  }
  return true;
}

}  // namespace arrayd::wire_test
