#include "kernels/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "kernels/cpu/loops.h"

namespace arrayd::kernels::cpu {
namespace {

// About one task. A helper's last task ends sooner than a sleeping caller would wake.
constexpr std::chrono::microseconds kPatience(150);

}  // namespace

struct ThreadPool::Job {
  // Each thread begins in its own stretch of tasks, so it reads memory in order and faults in its
  // own pages, and then joins the others in theirs.
  struct alignas(kLineBytes) Stretch {
    std::atomic<int64_t> next;
    int64_t end;
  };

  Job(int64_t count, int parts, Task task) : task(task), stretches(parts) {
    for (int i = 0; i < parts; ++i) {
      stretches[i].next = i == 0 ? 0 : stretches[i - 1].end;
      stretches[i].end = stretches[i].next + count / parts + (i < count % parts ? 1 : 0);
    }
  }

  Task task;
  std::vector<Stretch> stretches;
  std::atomic<bool> exhausted = false;  // No more tasks will begin.
  std::atomic<int> helpers = 0;
  int arrivals = 0;
};

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  help_wanted_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::TakeSeat(std::unique_lock<std::mutex>& lock) {
  const uint64_t ticket = next_ticket_++;
  while (ticket != next_seated_ || seats_taken_ == seats_) {
    caller_waits_ = true;
    seat_freed_.wait(lock);
  }
  ++next_seated_;
  ++seats_taken_;
  caller_waits_ = next_seated_ != next_ticket_;
  if (caller_waits_) {
    seat_freed_.notify_all();
  } else if (JobToHelp() != nullptr) {
    help_wanted_.notify_all();
  }
}

void ThreadPool::LeaveSeat() {
  --seats_taken_;
  if (caller_waits_) {
    seat_freed_.notify_all();
  } else if (JobToHelp() != nullptr) {
    help_wanted_.notify_one();
  }
}

void ThreadPool::Work(Job& job, int home) {
  const int parts = static_cast<int>(job.stretches.size());
  for (int i = 0; i < parts; ++i) {
    Job::Stretch& stretch = job.stretches[(home + i) % parts];
    while (!job.exhausted.load(std::memory_order_relaxed)) {
      const int64_t index = stretch.next.fetch_add(1, std::memory_order_relaxed);
      if (index >= stretch.end) break;
      if (!job.task(index)) job.exhausted = true;
      if (caller_waits_.load(std::memory_order_relaxed)) return;
    }
  }
  job.exhausted = true;
}

void ThreadPool::StartHelpers(int64_t wanted) {
  try {
    while (std::ssize(helpers_) < wanted) helpers_.emplace_back([this] { Help(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
  }
}

void ThreadPool::Run(int64_t count, Task task) {
  const int parts = static_cast<int>(std::min<int64_t>(seats_, count));
  Job job(count, parts, task);
  std::unique_lock lock(mutex_);
  if (parts > 1) {
    StartHelpers(parts - 1);
    jobs_.push_back(&job);
  }
  while (!job.exhausted) {
    TakeSeat(lock);
    lock.unlock();
    Work(job, 0);
    lock.lock();
    LeaveSeat();
  }
  std::erase(jobs_, &job);
  lock.unlock();

  if (job.helpers == 0) return;
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (job.helpers > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  lock.lock();
  helper_left_.wait(lock, [&] { return job.helpers == 0; });
}

// The job with the fewest helpers, if a seat is free for one more.
ThreadPool::Job* ThreadPool::JobToHelp() const {
  if (seats_taken_ == seats_ || caller_waits_) return nullptr;
  Job* best = nullptr;
  for (Job* job : jobs_) {
    if (!job->exhausted && (best == nullptr || job->helpers < best->helpers)) best = job;
  }
  return best;
}

void ThreadPool::Help() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    Job* job = JobToHelp();
    if (job == nullptr) {
      help_wanted_.wait(lock);
      continue;
    }
    ++seats_taken_;
    ++job->helpers;
    const int home = job->arrivals = (job->arrivals + 1) % static_cast<int>(job->stretches.size());
    lock.unlock();
    Work(*job, home);
    lock.lock();
    LeaveSeat();
    // The job may be gone as soon as this reaches zero.
    if (--job->helpers == 0) helper_left_.notify_all();
  }
}

}  // namespace arrayd::kernels::cpu
