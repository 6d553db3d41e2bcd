#pragma once

#include <functional>
#include <memory>
#include <thread>

namespace arrayd::client {

// Runs and destroys the user's code in order, outside every lock of the library.
class CallbackThread {
 public:
  CallbackThread();
  ~CallbackThread() { End(); }

  // Needed before Post, so that a session without callbacks has no such thread.
  void EnsureStarted();
  void Post(std::function<void()> task);
  // Waits for what was posted, unless a task is the caller: the rest then runs after that task.
  void End();

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;
  std::thread thread_;
};

}  // namespace arrayd::client
