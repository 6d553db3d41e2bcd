#include "client/src/transport/poller.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/channel.h"

namespace arrayd::client {
namespace {

// WakeSatisfied cannot reach the leader, so it looks at its condition at least this often.
constexpr std::chrono::milliseconds kLongestPoll{250};

// Enough to send a request and take in an answer, without a busy transfer holding a late caller.
constexpr int kPollsPastDeadline = 8;

}  // namespace

bool Poller::Await(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> done,
                   Clock::time_point deadline) {
  if (done()) return true;
  if (leader_) {
    Follower follower{done};
    followers_.push_back(&follower);
    follower.wake.wait_until(lock, deadline, [&] { return !leader_ || done(); });
    std::erase(followers_, &follower);
  }
  if (!leader_) Lead(lock, done, deadline);
  return done();
}

void Poller::WakeSatisfied() {
  for (Follower* follower : followers_) {
    if (follower->done()) follower->wake.notify_one();
  }
}

void Poller::Lead(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> done,
                  Clock::time_point deadline) {
  leader_ = std::this_thread::get_id();
  const absl::Cleanup pass_on = [this] {
    leader_.reset();
    if (!followers_.empty()) followers_.front()->wake.notify_one();
  };
  for (int late_polls = 0; late_polls < kPollsPastDeadline && !done();) {
    const Clock::time_point now = Clock::now();
    const bool late = now >= deadline;
    channel_.ResumeReading();
    lock.unlock();
    const auto event = channel_.Poll(
        late ? Clock::duration::zero() : std::min<Clock::duration>(deadline - now, kLongestPoll));
    lock.lock();
    if (event) {
      channel_.Dispatch(*event);
      WakeSatisfied();
    } else if (late) {
      return;
    }
    late_polls += late ? 1 : 0;
  }
}

}  // namespace arrayd::client
