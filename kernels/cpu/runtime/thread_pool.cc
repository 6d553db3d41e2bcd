#include "kernels/cpu/runtime/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <system_error>
#include <tuple>
#include <utility>

#include "hwy/cache_control.h"
#include "kernels/cpu/loops/loops.h"
#include "kernels/meter.h"
#include "proto/model/cores.h"

namespace arrayd::kernels::cpu {
namespace {

// About one task. A helper's last task ends sooner than a sleeping caller would wake.
constexpr std::chrono::microseconds kPatience(150);
// Longer than a client takes between the kernels of a loop, and about twice what waking takes.
constexpr std::chrono::microseconds kLinger(80);
// The pool's lock is held for far less.
constexpr std::chrono::microseconds kLockPatience(5);
// Long beside handing a seat to another thread.
constexpr std::chrono::milliseconds kTurn(2);
// Longer than a task, so that a busy share is never taken for gone.
constexpr std::chrono::milliseconds kContestLasts(50);

// Whether `condition` came to hold in time. Any thread that wants the core gets it within
// microseconds.
template <class Condition>
bool SpinUntil(std::chrono::microseconds patience, Condition condition) {
  constexpr int kLooksBetweenYields = 128;
  if (condition()) return true;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  do {
    for (int look = 0; look < kLooksBetweenYields; ++look) {
      hwy::Pause();
      if (condition()) return true;
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Sleeping on a mutex would take longer than a short job.
void Acquire(std::unique_lock<std::mutex>& lock) {
  if (!SpinUntil(kLockPatience, [&] { return lock.try_lock(); })) lock.lock();
}

void Charge(Share& share, std::chrono::nanoseconds time) {
  FairClock::Charge(share, time);
  if (Meter* meter = Meter::current()) meter->Charge(time);
}

}  // namespace

thread_local ThreadPool::Turn* ThreadPool::turn_ = nullptr;

struct ThreadPool::Job {
  // Each thread begins in its own stretch of tasks, so it reads memory in order and faults in its
  // own pages, and then joins the others in theirs.
  struct alignas(kLineBytes) Stretch {
    std::atomic<int64_t> next;
    int64_t begin;
    int64_t end;
  };

  Job(const Owner& owner, int64_t count, int parts, Task task, Direction direction)
      : owner(owner), task(task), direction(direction), stretches(parts) {
    for (int i = 0; i < parts; ++i) {
      stretches[i].next = stretches[i].begin = i == 0 ? 0 : stretches[i - 1].end;
      stretches[i].end = stretches[i].next + count / parts + (i < count % parts ? 1 : 0);
    }
  }

  int parts() const { return static_cast<int>(stretches.size()); }
  bool AllBegun() const {
    return std::ranges::all_of(stretches, [](const Stretch& one) { return one.next >= one.end; });
  }

  // Whether its caller must have a seat to go on in, even if no task is left.
  bool AwaitsSeat() const { return is_nested && !caller_seated && !owner.cancelled; }

  const Owner owner;
  Meter* const meter = Meter::current();
  Task task;
  const Direction direction;
  const bool is_nested = turn_ != nullptr;  // In a task of another job.
  std::atomic<int> caller_core = sched_getcpu();
  std::vector<Stretch> stretches;
  std::atomic<bool> exhausted = false;  // No more tasks will begin.
  std::atomic<int> helpers = 0;         // At work on it now.

  // Under the pool's lock.
  std::condition_variable changed;  // Wakes the caller.
  bool caller_seated = false;
  int seats = 0;
  uint64_t ticket = 0;  // Its place in line among the jobs of its share.
  int last_home = 0;
};

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  help_wanted_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::Run(const Owner& owner, int64_t count, Task task, Direction direction) {
  if (count <= 0) return;
  Job job(owner, count, static_cast<int>(std::min<int64_t>(seats_, count)), task, direction);
  std::unique_lock lock(mutex_, std::defer_lock);
  Acquire(lock);
  if (owner.cancelled) return;
  StartHelpers(job.parts() - 1);
  last_caller_core_ = job.caller_core;
  job.ticket = next_ticket_++;
  jobs_.push_back(&job);
  if (job.is_nested) {
    Charge(owner.share, Clock::now() - turn_->start);
    --seats_taken_;
  }
  FillSeats();
  if (!job.caller_seated && !job.is_nested) ++unseated_arrivals_;
  while (true) {
    job.changed.wait(lock,
                     [&] { return job.caller_seated || (job.exhausted && !job.AwaitsSeat()); });
    if (!job.caller_seated) break;
    lock.unlock();
    job.caller_core = sched_getcpu();
    Work(job, 0);
    // A helper is likely to need the lock just now, and to be the last to need it.
    if (job.exhausted) SpinUntil(kLockPatience, [&] { return job.helpers == 0; });
    Acquire(lock);
    if (job.is_nested && job.exhausted) break;
    job.caller_seated = false;
    LeaveSeat(job);
  }
  if (job.is_nested) {
    // One that was cancelled is about to end, and does not wait to be seated for that.
    if (!job.caller_seated) ++seats_taken_;
    *turn_ = {Clock::now(), unseated_arrivals_};
  }
  std::erase(jobs_, &job);
  const auto unused = static_cast<int>(std::erase(kept_seats_, &job));
  if (unused > 0) has_kept_seats_ = !kept_seats_.empty();
  seats_taken_ -= unused;
  helpers_seated_ -= unused;
  FillSeats();
  if (job.helpers == 0) return;
  lock.unlock();

  SpinUntil(kPatience, [&] { return job.helpers == 0; });
  Acquire(lock);
  job.changed.wait(lock, [&] { return job.helpers == 0; });
}

bool ThreadPool::IsTurnOver() const {
  return unseated_arrivals_ != turn_->arrivals || Clock::now() - turn_->start >= kTurn;
}

void ThreadPool::RunBrief(const Owner& owner, absl::FunctionRef<void()> task) {
  const Clock::time_point start = Clock::now();
  const bool contested = NoteUse(owner.share, start);
  if (contested && !fair_.Owes(owner.share)) return Run(owner, 1, [&](int64_t) { task(); });
  fair_.CatchUp(owner.share);
  task();
  Charge(owner.share, Clock::now() - start);
  // What a share uses while it is alone must not count against it later.
  if (!contested && fair_.IsFarAhead(owner.share)) {
    const std::lock_guard lock(mutex_);
    fair_.Serve(owner.share);
  }
}

bool ThreadPool::IsFreeFor(const Share& share) {
  if (NoteUse(share, Clock::now())) return false;
  std::unique_lock lock(mutex_, std::defer_lock);
  Acquire(lock);
  return jobs_.empty();
}

void ThreadPool::DropCancelled() {
  const std::lock_guard lock(mutex_);
  for (Job* job : jobs_) {
    if (!job->owner.cancelled) continue;
    job->exhausted = true;
    job->changed.notify_one();
  }
}

bool ThreadPool::NoteUse(const Share& share, Clock::time_point now) {
  if (last_user_ != &share && last_user_.exchange(&share) != nullptr) {
    contested_until_ = now + kContestLasts;
  }
  return now < contested_until_.load();
}

void ThreadPool::Work(Job& job, int home) {
  const Meter::Scope metered(job.meter);
  Turn turn{Clock::now(), unseated_arrivals_};
  Turn* const outer = std::exchange(turn_, &turn);
  NoteUse(job.owner.share, turn.start);
  bool turn_is_over = false;
  for (int i = 0; i < job.parts() && !turn_is_over; ++i) {
    Job::Stretch& stretch = job.stretches[(home + i) % job.parts()];
    while (!turn_is_over && !job.owner.cancelled.load(std::memory_order_relaxed)) {
      const int64_t index = stretch.next.fetch_add(1, std::memory_order_relaxed);
      if (index >= stretch.end) break;
      job.task(job.direction == Direction::kForward ? index
                                                    : stretch.begin + (stretch.end - 1 - index));
      turn_is_over = IsTurnOver();
    }
  }
  if (!turn_is_over || job.AllBegun()) job.exhausted = true;
  Charge(job.owner.share, Clock::now() - turn.start);
  turn_ = outer;
}

void ThreadPool::Linger(std::unique_lock<std::mutex>& lock) {
  ++helpers_lingering_;
  lock.unlock();
  if (!SpinUntil(kLinger, [&] { return has_kept_seats_ && lock.try_lock(); })) lock.lock();
  --helpers_lingering_;
}

void ThreadPool::Help(int number) {
  std::unique_lock lock(mutex_);
  while (true) {
    if (kept_seats_.empty()) Linger(lock);
    if (stopping_) return;
    if (kept_seats_.empty()) {
      // One that is woken too late for a short job lingers for the next.
      help_wanted_.wait(lock);
      const int core = last_caller_core_;
      lock.unlock();
      model::LeaveCore(core);
      Acquire(lock);
      continue;
    }
    Job& job = *kept_seats_.back();
    kept_seats_.pop_back();
    has_kept_seats_ = !kept_seats_.empty();
    ++job.helpers;
    // The first stretch is the caller's. If each helper has one, it is the same in every job, and
    // so is likely to be in its cache.
    job.last_home = job.last_home % (job.parts() - 1) + 1;
    const int home = job.parts() == seats_ ? number + 1 : job.last_home;
    lock.unlock();
    model::LeaveCore(job.caller_core);
    Work(job, home);
    Acquire(lock);
    --helpers_seated_;
    LeaveSeat(job);
    --job.helpers;
    if (job.exhausted) job.changed.notify_one();
  }
}

void ThreadPool::StartHelpers(int64_t wanted) {
  try {
    while (std::ssize(helpers_) < wanted) {
      helpers_.emplace_back([this, number = static_cast<int>(helpers_.size())] { Help(number); });
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
  }
}

ThreadPool::Job* ThreadPool::NextToSeat() const {
  const bool helper_is_free = helpers_seated_ < std::ssize(helpers_);
  Job* best = nullptr;
  double best_rank = 0;
  for (Job* job : jobs_) {
    if ((job->exhausted && !job->AwaitsSeat()) || job->seats == job->parts()) continue;
    if (job->caller_seated && !helper_is_free) continue;
    // Running threads change a rank at any moment, which must not reorder one share's jobs.
    const bool same_share = best != nullptr && &best->owner.share == &job->owner.share;
    const double rank = same_share ? best_rank : fair_.Rank(job->owner.share);
    if (best == nullptr ||
        std::tie(rank, job->seats, job->ticket) < std::tie(best_rank, best->seats, best->ticket)) {
      best = job;
      best_rank = rank;
    }
  }
  return best;
}

void ThreadPool::FillSeats() {
  while (seats_taken_ < seats_) {
    Job* job = NextToSeat();
    if (job == nullptr) return;
    fair_.CatchUp(job->owner.share);
    fair_.Serve(job->owner.share);
    ++seats_taken_;
    ++job->seats;
    if (job->caller_seated) {
      ++helpers_seated_;
      kept_seats_.push_back(job);
      has_kept_seats_ = true;
      if (std::ssize(kept_seats_) > helpers_lingering_) help_wanted_.notify_one();
    } else {
      job->caller_seated = true;
      job->changed.notify_one();
    }
  }
}

void ThreadPool::LeaveSeat(Job& job) {
  --seats_taken_;
  --job.seats;
  job.ticket = next_ticket_++;
  FillSeats();
}

}  // namespace arrayd::kernels::cpu
