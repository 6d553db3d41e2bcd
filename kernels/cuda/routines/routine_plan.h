#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "kernels/cuda/program/launch_plan.h"
#include "kernels/routine.h"

namespace arrayd::kernels::cuda {

// The launches that run one routine with our own kernels, as a LaunchPlan has them for a program.
struct RoutinePlan {
  std::vector<std::string> sources;  // KernelLaunch::variant is a place among these.
  int64_t scratch_bytes = 0;
  std::function<absl::Status(std::byte* scratch, LaunchSink sink)> run;
};

// Each routine has a file of its own.
RoutinePlan PlanOne(const Gather& rows, LaunchLimits limits);
RoutinePlan PlanOne(const Scatter& rows, LaunchLimits limits);
RoutinePlan PlanOne(const Scan& scan, LaunchLimits limits);
RoutinePlan PlanOne(const Nonzero& nonzero, LaunchLimits limits);
RoutinePlan PlanOne(const Compress& compress, LaunchLimits limits);
RoutinePlan PlanOne(const Matmul& product, LaunchLimits limits);
RoutinePlan PlanOne(const Sort& sort, LaunchLimits limits);
RoutinePlan PlanOne(const Search& search, LaunchLimits limits);
RoutinePlan PlanOne(const Bincount& bincount, LaunchLimits limits);

inline RoutinePlan PlanRoutine(const Routine& routine, LaunchLimits limits) {
  return std::visit([&](const auto& one) { return PlanOne(one, limits); }, routine);
}

// The batch as a space of fewest axes, whose operands are a, b and c.
Arguments BatchOf(const Matmul& product);

}  // namespace arrayd::kernels::cuda
