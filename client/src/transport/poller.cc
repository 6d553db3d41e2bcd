#include "client/src/transport/poller.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/channel.h"
#include "client/src/transport/session_stream.h"

namespace arrayd::client {
namespace {

using Next = local::RingReader::Next;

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

bool Poller::AwaitBriefly(absl::FunctionRef<bool()> done) {
  if (leader_ || !followers_.empty()) return false;
  while (OnlyRingMatters() &&
         spinner_.SpinBriefly(stream_.rings()->reader, stream_.heard()) == Next::kInRing) {
    stream_.TakeFromRing();
    if (done()) return true;
  }
  return false;
}

void Poller::TendChannel(std::unique_lock<std::mutex>& lock) {
  channel_is_due_ = true;
  Await(lock, [this] { return !channel_is_due_; }, Clock::time_point());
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
    if (Step(lock, late ? Clock::duration::zero()
                        : std::min<Clock::duration>(deadline - now, kLongestPoll))) {
      WakeSatisfied();
    } else if (late) {
      return;
    }
    late_polls += late ? 1 : 0;
  }
}

bool Poller::Step(std::unique_lock<std::mutex>& lock, Clock::duration timeout) {
  // Another thread may break the call while this one is without the lock.
  const std::shared_ptr<local::MessageRings> rings = stream_.rings();
  if (!rings) return PollChannel(lock, timeout);
  const bool only_ring = OnlyRingMatters() && !channel_is_due_;
  if (stream_.TakeFromRing()) {
    if (channel_is_due_ || channel_.has_several_calls()) PollChannel(lock, {});
    return true;
  }
  if (timeout == Clock::duration::zero()) return PollChannel(lock, timeout);

  const uint32_t heard = stream_.heard();
  if (only_ring) {
    lock.unlock();
    const Next next = spinner_.SpinYielding(rings->reader, heard);
    lock.lock();
    if (next == Next::kInRing || rings != stream_.rings()) {
      stream_.TakeFromRing();
      return true;
    }
  }
  if (!rings->reader.Sleep(heard)) return stream_.TakeFromRing();
  const bool happened = PollChannel(lock, timeout);
  rings->reader.Wake();
  if (only_ring) spinner_.NoteWoken();
  return happened;
}

bool Poller::PollChannel(std::unique_lock<std::mutex>& lock, Clock::duration timeout) {
  channel_is_due_ = false;
  channel_.ResumeReading();
  lock.unlock();
  const auto event = channel_.Poll(timeout);
  lock.lock();
  if (event) channel_.Dispatch(*event);
  return event.has_value();
}

bool Poller::OnlyRingMatters() const {
  return stream_.has_rings() && stream_.all_written() && !channel_.has_several_calls();
}

}  // namespace arrayd::client
