#pragma once

#include <cuda.h>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/gpusim/random.h"

namespace arrayd::gpusim {

struct Stream;

// A point in a stream's work.
struct Mark {
  bool Reached() const;

  std::shared_ptr<Stream> stream;
  uint64_t position = 0;
};

struct Operation {
  // Runs without the driver's lock. A Fault that it throws becomes the device's sticky error.
  std::function<void()> work;
  std::vector<Mark> after;
  bool is_host_function = false;
  bool runs_after_fault = false;
};

struct Stream {
  int device = 0;
  unsigned flags = 0;
  int priority = 0;
  std::deque<Operation> queue;
  uint64_t enqueued = 0;
  uint64_t completed = 0;
  // How far the host has asked it to get.
  uint64_t wanted = 0;
  bool running = false;
};

inline bool Mark::Reached() const { return !stream || stream->completed >= position; }

// Runs nothing until the host waits or polls for something, and then runs the streams in a seeded
// order until that has happened. The device does one operation at a time; host functions have a
// thread of their own. Every method but Stop needs the driver's mutex held.
class Scheduler {
 public:
  Scheduler(std::mutex& mutex, int devices, uint64_t seed);

  Mark Enqueue(const std::shared_ptr<Stream>& stream, Operation operation);
  // Releases the mutex while it works or waits.
  void Wait(const Mark& mark);
  // The same, but it stops where it would wait for another thread.
  void Advance(const Mark& mark);
  // Never blocks. If the mark is not reached, a background thread heads for it.
  bool Poll(const Mark& mark);
  // The ends of the device's streams that have work pending.
  std::vector<Mark> Pending(int device) const;
  CUresult sticky_error(int device) const { return sticky_errors_[device]; }
  static bool InHostFunction();

  // Joins the threads and drops the pending work.
  void Stop();

 private:
  using Lock = std::unique_lock<std::mutex>;

  std::shared_ptr<Stream> ChooseStream();
  bool Step(Lock& lock);
  void RunFront(Stream& stream, Lock& lock);
  void ServeDevice();
  void ServeHostFunctions();

  std::mutex& mutex_;
  Random random_;
  std::vector<CUresult> sticky_errors_;
  std::vector<std::shared_ptr<Stream>> pending_;
  std::shared_ptr<Stream> last_chosen_;
  std::deque<std::shared_ptr<Stream>> at_host_function_;
  bool device_is_busy_ = false;
  bool stopping_ = false;
  std::condition_variable progress_;
  std::condition_variable demand_;
  std::condition_variable host_demand_;
  std::thread device_thread_;
  std::thread host_thread_;
};

}  // namespace arrayd::gpusim
