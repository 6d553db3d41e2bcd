#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/device.h"
#include "server/schedule/queue.h"

namespace arrayd::schedule {

// A session's queues, by number. A closed one keeps running and is handed out again, so closing
// never waits. One thread at a time uses them, except for Cancel.
class Queues {
 public:
  explicit Queues(kernels::Device& device) : device_(device) {}

  absl::StatusOr<int> Open();
  void Close(int number) { closed_.push_back(number); }

  int size() const { return static_cast<int>(queues_.size()); }
  Queue& operator[](int number) { return *queues_[number]; }

  memory::Requester RequesterFor(int number) const { return {queues_[number]->id(), &cancelled_}; }

  void Cancel();

 private:
  kernels::Device& device_;
  std::deque<int> closed_;

  std::mutex growing_;
  std::vector<std::unique_ptr<Queue>> queues_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace arrayd::schedule
