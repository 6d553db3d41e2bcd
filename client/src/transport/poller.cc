#include "client/src/transport/poller.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "client/src/transport/channel.h"
#include "client/src/transport/session_stream.h"

namespace arrayd::client {
namespace {

// WakeSatisfied cannot reach the leader, so it looks at its condition at least this often.
constexpr std::chrono::milliseconds kLongestPoll{250};

// Enough to send a request and take in an answer, without a busy transfer holding a late caller.
constexpr int kPollsPastDeadline = 8;

// The places in shared memory where news may come. The leader may use them without the lock.
struct Sources {
  Sources(const SessionStream& stream, const Channel& channel)
      : rings(stream.rings()), heard(stream.heard()), transfers(channel.awaited(/*all=*/true)) {}

  // Of the likeliest; null if there is none.
  local::Bell* main_bell() const {
    if (!transfers.empty()) return &transfers.front().tally->bell;
    return rings ? &rings->reader.bell() : nullptr;
  }

  bool HaveNews() const { return (rings && rings->reader.HasNews(heard)) || TransfersHaveNews(); }
  bool TransfersHaveNews() const { return std::ranges::any_of(transfers, &Awaited::has_news); }

  // Asks to be woken by the channel. False if there is news to take first.
  bool Sleep() const {
    for (const Awaited& transfer : transfers) transfer.tally->bell.Sleep();
    return !TransfersHaveNews() && (!rings || rings->reader.Sleep(heard));
  }

  void Wake() const {
    for (const Awaited& transfer : transfers) transfer.tally->bell.Wake();
    if (rings) rings->reader.bell().Wake();
  }

  const std::shared_ptr<local::MessageRings> rings;
  const uint32_t heard;
  const absl::InlinedVector<Awaited, 4> transfers;
};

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
  while (stream_.has_rings() && NeedsNoChannel(0)) {
    const local::RingReader& reader = stream_.rings()->reader;
    const auto has_news = [&, heard = stream_.heard()] { return reader.HasNews(heard); };
    if (!spinner_.SpinBriefly(reader.bell(), has_news) || !stream_.TakeFromRing()) break;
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
  if (TakeFromMemory()) {
    if (channel_is_due_ || channel_.calls() > 1) PollChannel(lock, {});
    return true;
  }
  if (timeout == Clock::duration::zero()) return PollChannel(lock, timeout);

  const bool spins = !channel_is_due_ && NeedsNoChannel(channel_.awaited(/*all=*/false).size());
  if (spins) {
    // Other threads may break the call or start more while this one is without the lock.
    const Sources sources(stream_, channel_);
    if (local::Bell* bell = sources.main_bell()) {
      lock.unlock();
      spinner_.SpinYielding(*bell, [&] { return sources.HaveNews(); });
      lock.lock();
      // Nothing wakes the leader for what those threads have done.
      if (TakeFromMemory() || sources.rings != stream_.rings()) return true;
    }
  }
  const Sources sources(stream_, channel_);
  const bool happened = !sources.Sleep() || PollChannel(lock, timeout);
  sources.Wake();
  if (spins) spinner_.NoteWoken();
  return happened;
}

bool Poller::TakeFromMemory() {
  const bool took = stream_.TakeFromRing();
  return channel_.Pump() || took;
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

bool Poller::NeedsNoChannel(size_t sharing_calls) const {
  return stream_.all_written() && channel_.calls() == 1 + sharing_calls;
}

}  // namespace arrayd::client
