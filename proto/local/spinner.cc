#include "proto/local/spinner.h"

#include <sched.h>

#include <algorithm>

#include "proto/model/cores.h"

namespace arrayd::local {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr microseconds kBriefSpin{5};
constexpr int kLooksForEachClockRead = 32;
// After a longer wait, what the sleep adds is under a tenth.
constexpr microseconds kLongestSpin{300};
constexpr int kMissesBeforeGivingUp = 4;
// News that has waited so long shows that a yield lost the core for somebody's whole turn.
constexpr microseconds kLate{500};
constexpr milliseconds kShortestBackOff{2};
constexpr milliseconds kLongestBackOff{256};

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace

bool Spinner::SpinBriefly(const Bell& bell, HasNews has_news) const {
  if (has_news()) return true;
  const Clock::time_point start = Clock::now();
  if (crowded_.Lasts(start) || bell.SharesCore()) return false;
  do {
    for (int look = 0; look < kLooksForEachClockRead; ++look) {
      if (has_news()) return true;
      Pause();
    }
  } while (Clock::now() - start < kBriefSpin);
  return false;
}

bool Spinner::SpinYielding(Bell& bell, HasNews has_news) {
  if (has_news()) return true;
  Clock::time_point now = began_ = Clock::now();
  if (Rests(now)) return false;
  bell.BeginYielding();
  bool came = false;
  while (!came && now - began_ < kLongestSpin) {
    sched_yield();
    came = has_news();
    now = Clock::now();
  }
  bell.Wake();
  const bool in_time = now - began_ < kLongestSpin;
  misses_ = in_time ? 0 : misses_ + 1;
  if (!in_time && bell.Lateness(now) > kLate) crowded_.Begin(began_, now);
  return came;
}

void Spinner::NoteWoken() {
  if (misses_ > 0 && Clock::now() - began_ < kLongestSpin) misses_ = 0;
}

bool Spinner::Rests(Clock::time_point now) const {
  return misses_ == kMissesBeforeGivingUp || crowded_.Lasts(now);
}

void Spinner::MoveAway() {
  times_together_ = 0;
  const Clock::time_point now = Clock::now();
  if (crowded_.Lasts(now) || moved_.Lasts(now)) return;
  moved_.Begin(now, now);
  model::LeaveCore(sched_getcpu());
}

void Spinner::BackOff::Begin(Clock::time_point cause_began, Clock::time_point now) {
  const bool again = cause_began - end_ < length_;
  length_ = again ? std::min<Clock::duration>(4 * length_, kLongestBackOff) : kShortestBackOff;
  end_ = now + length_;
}

}  // namespace arrayd::local
