#include "kernels/cpu/user/choice.h"

#include <algorithm>
#include <chrono>

#include "kernels/cpu/user/race.h"

namespace arrayd::kernels::cpu::user {
namespace {

using std::chrono::nanoseconds;
using Width = Form::Width;

// A function runs for so many times as long as its last race before it races again.
constexpr int64_t kWorkPerRace = 100;
constexpr nanoseconds kLeastRace = std::chrono::microseconds(10);
constexpr nanoseconds kLeastBudget = std::chrono::microseconds(600);
// A first call of so many elements does not wait for that, if it gathers.
constexpr int64_t kPointsWorthARace = 1 << 15;
// A run in a race is long beside beginning a tile.
constexpr double kRunNanoseconds = 4000;
constexpr double kGuessedNanosecondsPerPoint = 16;

bool Gathers(const UserKernel& work) {
  return std::ranges::any_of(work.function->function().parameters,
                             [](const ir::Parameter& each) { return each.whole_rank > 0; });
}

Form WithWidth(Form form, Width width) {
  form.width = width;
  return form;
}

// `widest` is the form of `first`.
void RaceIfDue(const UserKernel& work, const Form& widest,
               const std::shared_ptr<const Prepared>& first, const Crew& crew, Patience patience) {
  Prepared::Record& record = first->record;
  if (!first->is_machine_code || widest.width == Width::kOneElement) return;
  const nanoseconds last = std::max(record.last_race.load(), kLeastRace);
  const bool is_first = record.races == 0 && work.points() >= kPointsWorthARace && Gathers(work);
  if (!is_first && record.nanoseconds_since_race < kWorkPerRace * last.count()) return;
  record.nanoseconds_since_race = 0;

  // The other widths take turns, from the narrowest.
  const Width held = record.width;
  int challenger = record.races++ % static_cast<int>(widest.width);
  if (challenger >= static_cast<int>(held)) ++challenger;
  const auto bind = [&](Width width) {
    const Form form = WithWidth(widest, width);
    return BoundCode(work, form, FindOrPrepare(work.function, form, crew));
  };
  const double each = record.nanoseconds_per_point;
  const double points = kRunNanoseconds / (each > 0 ? each : kGuessedNanosecondsPerPoint);
  // One that ran out of time has longer when it is next due.
  const nanoseconds budget = std::max(2 * last, kLeastBudget);
  const RaceResult result =
      Race(work, bind(held), bind(static_cast<Width>(challenger)), crew,
           static_cast<int64_t>(points) + 1, std::min(budget, patience.value_or(budget)));
  record.last_race = result.length;
  if (result.challenger_wins) record.width = static_cast<Width>(challenger);
}

}  // namespace

std::optional<double> ExpectedNanoseconds(const UserKernel& work) {
  const std::shared_ptr<const Prepared> first = FindPrepared(*work.function, FormFor(work));
  const double each = first != nullptr ? first->record.nanoseconds_per_point.load() : 0;
  return each > 0 ? std::optional(each * static_cast<double>(work.points())) : std::nullopt;
}

bool RunInBestForm(const UserKernel& work, const Crew& crew, Patience patience) {
  const Form widest = FormFor(work);
  std::shared_ptr<const Prepared> first = FindPrepared(*work.function, widest);
  if (first != nullptr) {
    ++crew.share.compiling().memory_hits;
  } else {
    first = FindOrPrepare(work.function, widest, crew);
  }
  Prepared::Record& record = first->record;
  const Width held = record.width;
  RaceIfDue(work, widest, first, crew, patience);

  const Form form = WithWidth(widest, record.width);
  const std::optional<nanoseconds> taken =
      RunCall(work, form, form == widest ? first : FindOrPrepare(work.function, form, crew), crew,
              patience);
  if (!taken) return false;
  const double each = static_cast<double>(taken->count()) / static_cast<double>(work.points());
  const double before = record.nanoseconds_per_point.exchange(each);
  // The race may have missed the costly elements.
  if (before > 0 && each > before) record.width = held;
  record.nanoseconds_since_race += taken->count() / crew.seats();
  return true;
}

}  // namespace arrayd::kernels::cpu::user
