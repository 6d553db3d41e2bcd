#pragma once

#include <functional>

namespace arrayd::client {

// While it lives, the process's exit calls `action`.
class AtExit {
 public:
  AtExit(std::function<void()> action, bool uses_tls);
  // Waits for the action if that is running.
  ~AtExit();
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;

  // For a process that is about to end without calling `exit`.
  static void RunAll();

 private:
  const std::function<void()> action_;
};

}  // namespace arrayd::client
