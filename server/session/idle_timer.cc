#include "server/session/idle_timer.h"

#include <utility>

#include "proto/model/threads.h"

namespace arrayd::session {

IdleTimer::IdleTimer(std::chrono::milliseconds delay, std::function<void()> callback)
    : delay_(delay), callback_(std::move(callback)) {}

void IdleTimer::Touch() {
  const std::lock_guard lock(mutex_);
  if (!stopping_ && !thread_.joinable()) {
    // Without one nothing starts unasked, and the next touch tries again.
    model::StartThread(thread_, "idle work", [this] { Serve(); }).IgnoreError();
  }
  due_ = Clock::now() + delay_;
  if (!std::exchange(armed_, true)) changed_.notify_one();
}

void IdleTimer::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void IdleTimer::Serve() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (!armed_) {
      changed_.wait(lock);
    } else if (const Clock::time_point due = due_; Clock::now() < due) {
      changed_.wait_until(lock, due);
    } else {
      armed_ = false;
      lock.unlock();
      callback_();
      lock.lock();
    }
  }
}

}  // namespace arrayd::session
