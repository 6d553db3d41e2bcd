#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "kernels/arguments.h"
#include "kernels/cpu/program/schedule.h"
#include "kernels/cpu/runtime/thread_pool.h"

// Running a schedule over its whole iteration space.
namespace arrayd::kernels::cpu {

// Where a kernel's tasks run.
struct Crew {
  // Runs tasks 0 to count - 1, unless cancelled first.
  void Run(int64_t count, absl::FunctionRef<void(int64_t index)> task) const;
  // Covers 0 to count - 1, which may be nothing, with tasks of `step` each.
  void RunRanges(int64_t count, int64_t step,
                 absl::FunctionRef<void(int64_t begin, int64_t end)> task) const;

  int seats() const { return pool != nullptr ? pool->seats() : 1; }
  // For a task that is not short: whether it should now end, to let others have its seat.
  bool IsTurnOver() const { return pool != nullptr && pool->IsTurnOver(); }

  ThreadPool* pool;  // Null for the calling thread alone.
  Share& share;
  const std::atomic<bool>& cancelled;
  // The kernel is one of this many bands of a larger one.
  int64_t bands = 1;
  ThreadPool::Direction direction = ThreadPool::Direction::kForward;
  // For a routine: as many bytes as its WorkspaceOf asks for, aligned to a cache line.
  std::byte* workspace = nullptr;
};

// How many points make a task: long enough to be worth setting up, and short enough that threads
// finish together, streams take turns and a cancellation is noticed.
int64_t PointsPerTask(const Schedule& schedule);
// The same for one run, whose tasks are shortened so that each of the crew gets as many.
int64_t PointsPerTask(const Schedule& schedule, const Arguments& arguments, const Crew& crew);

// An estimate of work. Up to kBriefEffort ends before another thread could be woken to do it, and
// up to kUnsharedEffort gains nothing even from one that is awake.
using Effort = double;
inline constexpr Effort kUnsharedEffort = 0.3;
inline constexpr Effort kBriefEffort = 1;
inline Effort EffortOf(double amount, double brief_amount) { return amount / brief_amount; }

Effort EffortOf(const Schedule& schedule, const Arguments& arguments);
inline bool IsBrief(const Schedule& schedule, const Arguments& arguments) {
  return EffortOf(schedule, arguments) <= kBriefEffort;
}

// How many operands of an elementwise kernel take a cache line for each element.
int ScatteredOperands(const Schedule& schedule, const Arguments& arguments);
// Whether the stores of so many such kernels would only push everything else out of the caches.
bool StreamsStores(const Schedule& schedule, const Arguments& arguments, int64_t bands);

void RunKernel(const Schedule& schedule, Arguments& arguments, const Crew& crew);

// The two halves of RunKernel, which take collapsed axes.
void RunElementwise(const Schedule& schedule, const Arguments& arguments, const Crew& crew);
void RunFold(const Schedule& schedule, Arguments& arguments, const Crew& crew);

}  // namespace arrayd::kernels::cpu
