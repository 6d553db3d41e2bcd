#include "kernels/cpu/user/call.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/cpu/runtime/allowance.h"
#include "kernels/cpu/runtime/tiling.h"
#include "kernels/cpu/user/worker.h"

namespace arrayd::kernels::cpu::user {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;
using Outcome = Engine::Outcome;

// Of all the workers of a call, unless one takes more.
constexpr int64_t kMostWorkerBytes = 16 << 20;
// Threads wait for each other only after so many turns each.
constexpr int64_t kTurnsPerRound = 8;
// A worker takes at most this share of what is left of a stretch, so that all end together.
constexpr int64_t kBitesPerStretch = 8;
constexpr int64_t kZeroedPointsPerTask = 16 << 10;

// The cost of an element shows only as it runs. So a task is not a number of elements, but one turn
// in a seat for any worker that is not at work.
class Call {
 public:
  Call(const UserKernel& work, const Form& form, const Crew& crew,
       std::shared_ptr<const Prepared> prepared, Patience patience)
      : work_(work),
        form_(form),
        crew_(crew),
        points_(work.points()),
        code_(work, form, std::move(prepared)),
        deadline_(patience ? Clock::now() + *patience : Clock::time_point::max()),
        hands_(std::min<int64_t>(
            {crew.seats(), points_, DivideRoundingUp(kMostWorkerBytes, code_.worker_bytes())})),
        allowance_(crew, std::ssize(hands_) * code_.worker_bytes()),
        unfinished_(std::ssize(hands_)) {
    int64_t each = DivideRoundingUp(points_, std::ssize(hands_));
    const int64_t group = code_.needs().group;
    if (each > group) each = RoundUp(each, group);
    for (int64_t i = 0; i < std::ssize(hands_); ++i) {
      hands_[i].next = std::min(i * each, points_);
      hands_[i].end = std::min((i + 1) * each, points_);
    }
  }

  nanoseconds time() const { return nanoseconds(nanoseconds_); }

  bool Run() {
    while (unfinished_ > 0 && !IsStopped()) {
      if (awaits_exact_code_.exchange(false)) {
        Form exact = form_;
        exact.counts_exactly = true;
        exact_code_.emplace(work_, exact, FindOrPrepare(work_.function, exact, crew_));
      }
      const int64_t left = unfinished_;
      crew_.Run(left == 1 ? 1 : left * kTurnsPerRound,
                [&](int64_t task) { TakeTurn(task / kTurnsPerRound); });
    }
    if (crew_.cancelled) return true;
    if (unfinished_ > 0 && fault_ == 0) return false;
    if (fault_ != 0) {
      // Filling the results might itself take long.
      if (deadline_ != Clock::time_point::max() && points_ > kZeroedPointsPerTask) return false;
      // What they held before may be another tenant's.
      crew_.RunRanges(points_, kZeroedPointsPerTask,
                      [&](int64_t begin, int64_t end) { ZeroResults(work_, begin, end); });
    }
    if (work_.status != nullptr) {
      const uint64_t word = fault_;
      std::memcpy(work_.status, &word, sizeof(word));
    }
    return true;
  }

 private:
  // A worker, and the stretch of elements that it takes before it helps with the others'.
  struct alignas(kLineBytes) Hand {
    std::atomic<int64_t> next;
    int64_t end;
    std::atomic<bool> is_taken = false;  // For good, once it has finished.
    size_t stretches_used_up = 0;
    std::optional<Worker> worker;
    bool is_in_doubt = false;
  };

  bool IsStopped() const { return is_stopped_ || crew_.cancelled; }

  bool IsRoundOver() const { return IsStopped() || awaits_exact_code_; }

  void TakeTurn(size_t preferred) {
    for (size_t i = 0; i < hands_.size() && !IsRoundOver(); ++i) {
      const size_t index = (preferred + i) % hands_.size();
      Hand& hand = hands_[index];
      if (hand.is_taken || hand.is_taken.exchange(true)) continue;
      const Clock::time_point began = Clock::now();
      const bool has_finished = Work(index);
      nanoseconds_ += nanoseconds(Clock::now() - began).count();
      if (has_finished) {
        --unfinished_;
      } else {
        hand.is_taken = false;
      }
      return;
    }
  }

  // Returns whether nothing is left for this hand.
  bool Work(size_t index) {
    std::optional<Worker>& worker = hands_[index].worker;
    if (!worker) worker.emplace(work_, code_);
    if (std::exchange(hands_[index].is_in_doubt, false)) worker->Use(*exact_code_);
    while (!worker->is_idle() || TakeBite(index)) {
      const Outcome outcome = worker->RunSlice();
      if (outcome == Outcome::kInDoubt) {
        hands_[index].is_in_doubt = true;
        awaits_exact_code_ = !exact_code_;
        return false;
      }
      if (outcome == Outcome::kFault) {
        fault_ = worker->fault();
        is_stopped_ = true;
      }
      if (worker->is_idle() && !TakeBite(index)) break;
      if (deadline_ != Clock::time_point::max() && Clock::now() > deadline_) is_stopped_ = true;
      if (IsRoundOver() || crew_.IsTurnOver()) return false;
    }
    return true;
  }

  bool TakeBite(size_t index) {
    Hand& hand = hands_[index];
    const int64_t unit = code_.needs().bite;
    for (; hand.stretches_used_up < hands_.size(); ++hand.stretches_used_up) {
      Hand& owner = hands_[(index + hand.stretches_used_up) % hands_.size()];
      const int64_t left = owner.end - owner.next;
      if (left <= 0) continue;
      const int64_t wanted = hands_.size() == 1 ? left : DivideRoundingUp(left, kBitesPerStretch);
      const int64_t bite = std::min(RoundUp(wanted, unit), code_.tile_points);
      const int64_t begin = owner.next.fetch_add(bite);
      if (begin >= owner.end) continue;
      hand.worker->Take(begin, std::min(begin + bite, owner.end));
      return true;
    }
    return false;
  }

  const UserKernel& work_;
  const Form& form_;
  const Crew& crew_;
  const int64_t points_;
  const BoundCode code_;
  const Clock::time_point deadline_;
  std::atomic<bool> awaits_exact_code_ = false;  // Which is made between two rounds.
  std::optional<BoundCode> exact_code_;
  std::vector<Hand> hands_;
  const Allowance allowance_;
  std::atomic<int64_t> unfinished_;
  std::atomic<int64_t> nanoseconds_ = 0;
  std::atomic<uint64_t> fault_ = 0;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace

std::optional<nanoseconds> RunCall(const UserKernel& work, const Form& form,
                                   std::shared_ptr<const Prepared> prepared, const Crew& crew,
                                   Patience patience) {
  Call call(work, form, crew, std::move(prepared), patience);
  return call.Run() ? std::optional(call.time()) : std::nullopt;
}

}  // namespace arrayd::kernels::cpu::user
