#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kernels/arguments.h"
#include "kernels/cuda/program/cost.h"
#include "kernels/cuda/program/variant.h"
#include "kernels/cuda/skeleton/parameters.h"

namespace arrayd::kernels::cuda {

// Up to this many points, a launch takes no longer untuned. One variant then serves nearly every
// layout, and it is the quickest to compile.
inline constexpr int64_t kMaxUntunedPoints = 8192;
inline constexpr int kUntunedRank = 4;

struct LaunchLimits {
  int64_t multiprocessors = 0;
  int64_t blocks = 0;
  // Work that costs more is cut into slices, so that others get their turn and it can be abandoned.
  // Only a launch with no more than one task for each multiprocessor costs much more.
  int64_t slice_cost = 0;
  // Exceeded only as far as a fold needs to hold one chunk of each pass: 2 MiB is always enough.
  int64_t scratch_bytes = 0;
};

LaunchLimits LimitsFor(int multiprocessors, int64_t scratch_bytes);

// How many of `tasks` each slice takes, if the slices are as few and as even as they can be. It is
// a multiple of `per_block`, the tasks that a block does at a time.
int64_t TasksPerSlice(const LaunchLimits& limits, int64_t tasks, int64_t cost_each,
                      int64_t per_block);

struct KernelLaunch {
  int variant = 0;  // Its place in LaunchPlan::variants.
  int64_t cost = 0;
  unsigned blocks = 1;
  unsigned threads_x = 1;
  unsigned threads_y = 1;
  // The kernel's parameters. A routine's has no bindings.
  const void* work = nullptr;
  const Field* bindings = nullptr;
};

// If the GPU's multiprocessors are an H100's, and have nothing else to do.
std::chrono::nanoseconds EstimatedTime(const KernelLaunch& launch, const LaunchLimits& limits);

using LaunchSink = absl::FunctionRef<absl::Status(const KernelLaunch&)>;

// The launches that run one program. Knows nothing of the driver.
class LaunchPlan {
 public:
  virtual ~LaunchPlan() = default;

  virtual std::span<const Variant> variants() const = 0;

  virtual int64_t scratch_bytes() const = 0;

  // Has a fold with one result store it at `host` as well.
  virtual void MirrorFold(std::byte* /*host*/) {}

  // Gives `sink` the launches in order until it fails. There may be billions.
  virtual absl::Status Run(std::byte* scratch, LaunchSink sink) = 0;
};

std::unique_ptr<LaunchPlan> PlanMap(const Program& program, Arguments arguments,
                                    LaunchLimits limits);
std::unique_ptr<LaunchPlan> PlanFold(const Program& program, Arguments arguments,
                                     LaunchLimits limits);

// Whichever of the two suits the program.
std::unique_ptr<LaunchPlan> Plan(const Program& program, Arguments arguments, LaunchLimits limits);

}  // namespace arrayd::kernels::cuda
