#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace arrayd::kernels::cpu {

// A fixed number of seats, one of which a thread must hold to compute. Callers take turns at them,
// a task at a time, and the pool's own threads fill those left over. Nobody spins when idle.
class ThreadPool {
 public:
  // Returns false to abandon the tasks that have not begun.
  using Task = absl::FunctionRef<bool(int64_t index)>;

  explicit ThreadPool(int seats) : seats_(seats) {}
  ~ThreadPool();

  int seats() const { return seats_; }

  // Runs tasks 0 to count - 1, which should be short, and waits for them. Thread-safe.
  void Run(int64_t count, Task task);

 private:
  struct Job;

  void TakeSeat(std::unique_lock<std::mutex>& lock);
  void LeaveSeat();
  // Runs tasks until none is left or a caller waits for a seat.
  void Work(Job& job, int home);
  void StartHelpers(int64_t wanted);
  void Help();
  Job* JobToHelp() const;

  const int seats_;
  std::mutex mutex_;
  std::condition_variable seat_freed_;
  std::condition_variable help_wanted_;
  std::condition_variable helper_left_;
  int seats_taken_ = 0;
  // Callers are seated in the order of their tickets.
  uint64_t next_ticket_ = 0;
  uint64_t next_seated_ = 0;
  std::atomic<bool> caller_waits_ = false;
  bool stopping_ = false;
  std::vector<Job*> jobs_;
  std::vector<std::thread> helpers_;
};

}  // namespace arrayd::kernels::cpu
