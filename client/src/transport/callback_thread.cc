#include "client/src/transport/callback_thread.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

namespace arrayd::client {

struct CallbackThread::Queue {
  // Empty once the queue is closed and drained.
  std::function<void()> Next() {
    std::unique_lock lock(mutex);
    wake.wait(lock, [this] { return closed || !tasks.empty(); });
    if (tasks.empty()) return nullptr;
    std::function<void()> task = std::move(tasks.front());
    tasks.pop_front();
    return task;
  }

  std::mutex mutex;
  std::condition_variable wake;
  std::deque<std::function<void()>> tasks;
  bool closed = false;
};

CallbackThread::CallbackThread() : queue_(std::make_shared<Queue>()) {}

void CallbackThread::End() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(queue_->mutex);
    queue_->closed = true;
  }
  queue_->wake.notify_one();
  if (thread_.get_id() == std::this_thread::get_id()) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

void CallbackThread::EnsureStarted() {
  if (thread_.joinable()) return;
  thread_ = std::thread([queue = queue_] {
    while (const std::function<void()> task = queue->Next()) task();
  });
}

void CallbackThread::Post(std::function<void()> task) {
  const std::lock_guard lock(queue_->mutex);
  queue_->tasks.push_back(std::move(task));
  queue_->wake.notify_one();
}

}  // namespace arrayd::client
