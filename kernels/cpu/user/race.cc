#include "kernels/cpu/user/race.h"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace arrayd::kernels::cpu::user {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

// Rounds are counted and not summed, as a thread may be interrupted in any of them.
constexpr int kDecidingLead = 2;
// Where each round takes its elements, in sixteenths of all.
constexpr std::array kPlaces = {7, 12, 2, 9, 14, 4};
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
  int lead = 0;  // Of the challenger.
  for (size_t round = 0; round < kPlaces.size() && std::abs(lead) < kDecidingLead; ++round) {
    std::array<nanoseconds, 2> times{};
    // Each goes first once, and then finds the caches cold.
    for (const size_t first : {0, 1}) {
      const int64_t place = work.points() / kSixteenths * kPlaces[round] + first * length;
      const int64_t begin = std::min(place, work.points() - length);
      // Neither pays for the results' first page faults.
      ZeroResults(work, begin, begin + length);
      for (const size_t runner : {first, 1 - first}) {
        times[runner] += track.Time(workers[runner], begin, begin + length);
      }
    }
    if (track.is_closed()) break;
    lead += times[1] < times[0] ? 1 : -1;
  }
  return {lead >= kDecidingLead, track.spent()};
}

}  // namespace arrayd::kernels::cpu::user
