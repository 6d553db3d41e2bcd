#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace arrayd::client {

class Channel;

using Clock = std::chrono::steady_clock;
inline constexpr Clock::time_point kNever = Clock::time_point::max();

// Lets the threads that wait drive a channel, because a hand-off to a reader thread would cost a
// good part of a round trip. One of them leads: it polls, and runs the handlers of every call, so
// whatever it waits for, reads and writes and transfers all go on. The others sleep until their
// condition holds or the lead is free.
class Poller {
 public:
  explicit Poller(Channel& channel) : channel_(channel) {}

  // Whether `done` held by the deadline. `lock` is the channel's, and `done` is called under it.
  // With a deadline in the past, takes in what has already arrived.
  bool Await(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> done,
             Clock::time_point deadline = kNever);

  // For a condition that something other than a handler made true.
  void WakeSatisfied();

  // Can hold only in a signal handler, where no wait could end.
  bool led_by_this_thread() const { return leader_ == std::this_thread::get_id(); }

 private:
  struct Follower {
    absl::FunctionRef<bool()> done;
    std::condition_variable wake;
  };

  void Lead(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> done,
            Clock::time_point deadline);

  Channel& channel_;
  std::optional<std::thread::id> leader_;
  std::vector<Follower*> followers_;
};

}  // namespace arrayd::client
