#include "proto/local/spinner.h"

#include <sched.h>

#include <algorithm>

namespace arrayd::local {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr microseconds kBriefSpin{5};
constexpr int kLooksForEachClockRead = 32;
// After a longer wait, what the sleep adds is under a tenth.
constexpr microseconds kLongestSpin{300};
constexpr int kMissesBeforeGivingUp = 4;
// A message that has waited so long shows that a yield lost the core for somebody's whole turn.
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

Spinner::Next Spinner::SpinBriefly(const RingReader& reader, uint32_t heard) const {
  Next next = reader.Peek(heard);
  if (next != Next::kNowhere || reader.SharesCore()) return next;
  const Clock::time_point start = Clock::now();
  if (start < crowded_until_) return next;
  do {
    for (int look = 0; look < kLooksForEachClockRead; ++look) {
      next = reader.Peek(heard);
      if (next != Next::kNowhere) return next;
      Pause();
    }
  } while (Clock::now() - start < kBriefSpin);
  return next;
}

Spinner::Next Spinner::SpinYielding(RingReader& reader, uint32_t heard) {
  Clock::time_point now = began_ = Clock::now();
  Next next = reader.Peek(heard);
  if (next != Next::kNowhere || Rests(now)) return next;
  reader.BeginYielding();
  while (next == Next::kNowhere && now - began_ < kLongestSpin) {
    sched_yield();
    next = reader.Peek(heard);
    now = Clock::now();
  }
  reader.Wake();
  const bool in_time = now - began_ < kLongestSpin;
  misses_ = in_time ? 0 : misses_ + 1;
  if (!in_time && reader.Lateness(now) > kLate) BackOff(now);
  return next;
}

void Spinner::NoteWoken() {
  if (misses_ > 0 && Clock::now() - began_ < kLongestSpin) misses_ = 0;
}

bool Spinner::Rests(Clock::time_point now) const {
  return misses_ == kMissesBeforeGivingUp || now < crowded_until_;
}

void Spinner::BackOff(Clock::time_point now) {
  const bool again = began_ - crowded_until_ < std::max<Clock::duration>(back_off_, kLongestSpin);
  back_off_ = again ? std::min<Clock::duration>(4 * back_off_, kLongestBackOff) : kShortestBackOff;
  crowded_until_ = now + back_off_;
}

}  // namespace arrayd::local
