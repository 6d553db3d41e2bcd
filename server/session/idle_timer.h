#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace arrayd::session {

// Calls back once nothing has touched it for a while. Steady touching wakes no thread, and an
// untouched timer uses no CPU.
class IdleTimer {
 public:
  IdleTimer(std::chrono::milliseconds delay, std::function<void()> callback);
  ~IdleTimer() { Stop(); }

  void Touch();

  // Waits for a running callback; none follows.
  void Stop();

 private:
  using Clock = std::chrono::steady_clock;

  void Serve();

  const std::chrono::milliseconds delay_;
  const std::function<void()> callback_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Clock::time_point due_;
  bool armed_ = false;
  bool stopping_ = false;
  std::thread thread_;  // Started when first needed.
};

}  // namespace arrayd::session
