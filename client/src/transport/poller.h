#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "proto/local/spinner.h"

namespace arrayd::client {

class Channel;
class SessionStream;

using Clock = std::chrono::steady_clock;
inline constexpr Clock::time_point kNever = Clock::time_point::max();

// Lets the threads that wait drive a channel, because a hand-off to a reader thread would cost a
// good part of a round trip. One of them leads: it polls, and runs the handlers of every call, so
// whatever it waits for, reads and writes and transfers all go on. The others sleep until their
// condition holds or the lead is free.
class Poller {
 public:
  Poller(Channel& channel, SessionStream& stream) : channel_(channel), stream_(stream) {}

  // Whether `done` held by the deadline. `lock` is the channel's, and `done` is called under it.
  // With a deadline in the past, takes in what has already arrived.
  bool Await(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> done,
             Clock::time_point deadline = kNever);

  // Whether the ring makes `done` hold within a few microseconds. It keeps the lock, and so costs
  // less than any wait.
  bool AwaitBriefly(absl::FunctionRef<bool()> done);

  // Makes sure that the channel is polled soon, however busy the ring is.
  void TendChannel(std::unique_lock<std::mutex>& lock);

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
  // These say whether anything happened.
  bool Step(std::unique_lock<std::mutex>& lock, Clock::duration timeout);
  bool TakeFromMemory();
  bool PollChannel(std::unique_lock<std::mutex>& lock, Clock::duration timeout);
  // Whether all that may come next would be in shared memory, given that so many calls wait there.
  bool NeedsNoChannel(size_t sharing_calls) const;

  Channel& channel_;
  SessionStream& stream_;
  local::Spinner spinner_;  // The leader's.
  bool channel_is_due_ = false;
  std::optional<std::thread::id> leader_;
  std::vector<Follower*> followers_;
};

}  // namespace arrayd::client
