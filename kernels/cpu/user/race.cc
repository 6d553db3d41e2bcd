#include "kernels/cpu/user/race.h"

#include <algorithm>
#include <array>

namespace arrayd::kernels::cpu::user {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

// Shares of the holder's time in all rounds so far.
constexpr double kClearlyQuicker = 0.93;
constexpr double kHopeless = 2;
// The holder may have been interrupted in any one round.
constexpr int kLeastWins = 2;
// Where each round takes its elements, in sixteenths of all.
constexpr std::array kPlaces = {7, 12, 2, 9, 14, 4, 10, 5};
constexpr int kSixteenths = 16;

class Racetrack {
 public:
  Racetrack(const Crew& crew, nanoseconds budget) : crew_(crew), budget_(budget) {}

  nanoseconds spent() const { return spent_; }
  // After a fault, or once the time is up.
  bool is_closed() const { return has_failed_ || spent_ > budget_ || crew_.cancelled; }

  nanoseconds Time(Worker& worker, int64_t begin, int64_t end) {
    const nanoseconds before = spent_;
    if (!is_closed()) worker.Take(begin, end);
    while (!worker.is_idle() && !is_closed()) crew_.Run(1, [&](int64_t) { TakeTurn(worker); });
    return spent_ - before;
  }

 private:
  void TakeTurn(Worker& worker) {
    const Clock::time_point start = Clock::now() - spent_;
    do {
      const Engine::Outcome outcome = worker.RunSlice();
      has_failed_ = outcome != Engine::Outcome::kDone && outcome != Engine::Outcome::kPaused;
      spent_ = Clock::now() - start;
    } while (!worker.is_idle() && !is_closed() && !crew_.IsTurnOver());
  }

  const Crew& crew_;
  const nanoseconds budget_;
  nanoseconds spent_{0};
  bool has_failed_ = false;
};

}  // namespace

RaceResult Race(const UserKernel& work, const BoundCode& holder, const BoundCode& challenger,
                const Crew& crew, int64_t points, nanoseconds budget) {
  std::array workers{Worker(work, holder), Worker(work, challenger)};
  Racetrack track(crew, budget);
  const int64_t length = std::min(RoundUp(points, kBlock), work.points());
  std::array<nanoseconds, 2> totals{};
  int wins = 0;
  for (const int sixteenths : kPlaces) {
    std::array<nanoseconds, 2> times{};
    // Each goes first once, and then finds the caches cold.
    for (const size_t first : {0, 1}) {
      const int64_t place = work.points() / kSixteenths * sixteenths + first * length;
      const int64_t begin = std::min(place, work.points() - length);
      // Neither pays for the results' first page faults.
      ZeroResults(work, begin, begin + length);
      for (const size_t runner : {first, 1 - first}) {
        times[runner] += track.Time(workers[runner], begin, begin + length);
      }
    }
    if (track.is_closed()) break;
    totals = {totals[0] + times[0], totals[1] + times[1]};
    wins += times[1] < times[0] ? 1 : 0;
    if (totals[1] > kHopeless * totals[0]) break;
  }
  return {wins >= kLeastWins && totals[1] < kClearlyQuicker * totals[0], track.spent()};
}

}  // namespace arrayd::kernels::cpu::user
