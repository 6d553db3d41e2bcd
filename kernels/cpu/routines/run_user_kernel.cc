#include <chrono>

#include "kernels/cpu/routines/routines.h"
#include "kernels/cpu/user/choice.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr double kBriefNanoseconds = 80'000;
// Guesses for a function that has not run yet.
constexpr double kPreparingNanosecondsPerStatement = 1000;
constexpr double kNanosecondsPerStatement = 0.1;
constexpr double kTurnsOfALoop = 20;

}  // namespace

// By what the last call took.
template <>
Effort EffortOf(const UserKernel& work) {
  if (const std::optional<double> known = user::ExpectedNanoseconds(work)) {
    return EffortOf(*known, kBriefNanoseconds);
  }
  const auto points = static_cast<double>(work.points());
  const ir::Function& function = work.function->function();
  const auto size = static_cast<double>(function.statements.size() + function.results.size());
  const double running =
      kNanosecondsPerStatement * (work.function->has_loops() ? kTurnsOfALoop : 1);
  return EffortOf(size * (kPreparingNanosecondsPerStatement + running * points), kBriefNanoseconds);
}

template <>
void RunRoutine(const UserKernel& work, const Crew& crew) {
  user::RunInBestForm(work, crew);
}

bool TryRoutine(const UserKernel& work, const Crew& crew, Effort effort) {
  const double nanoseconds = 2 * (effort + kBriefEffort) * kBriefNanoseconds;
  return user::RunInBestForm(work, crew,
                             std::chrono::nanoseconds(static_cast<int64_t>(nanoseconds)));
}

}  // namespace arrayd::kernels::cpu
