#pragma once

#include <sched.h>

#include <atomic>
#include <chrono>
#include <cstdint>

namespace arrayd::local {

// In shared memory: how a reader that waits for news tells its writer whether it must be woken.
// Either end may find any values here.
//
// The news must be stored, and looked for after Sleep, with sequential consistency. Then either
// the reader sees it, or the writer sees the reader sleep.
class alignas(128) Bell {
 public:
  using Clock = std::chrono::steady_clock;

  // For the writer, before it stores news.
  void Announce() {
    if (const int core = sched_getcpu(); writers_core_.load(kRelaxed) != core) {
      writers_core_.store(core, kRelaxed);
    }
    if (state_.load(kRelaxed) == kYielding && announced_at_.load(kRelaxed) == 0) {
      announced_at_.store(std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(),
                          kRelaxed);
    }
  }
  // And after. If true, the writer must wake the reader.
  bool TakeWakeRequest() {
    uint32_t asleep = kAsleep;
    return state_ == asleep && state_.compare_exchange_strong(asleep, kAwake);
  }

  // The rest is for the reader.
  void Sleep() { state_ = kAsleep; }
  void Wake() { state_.store(kAwake, kRelaxed); }

  // Until Wake, the writer notes when its first news came, which Lateness then counts from.
  void BeginYielding() {
    announced_at_.store(0, kRelaxed);
    state_.store(kYielding, kRelaxed);
  }
  Clock::duration Lateness(Clock::time_point now) const {
    const std::chrono::nanoseconds announced(announced_at_.load(kRelaxed));
    return announced.count() > 0 ? now.time_since_epoch() - announced : Clock::duration::zero();
  }
  // Whether the writer last ran where this thread runs.
  bool SharesCore() const { return writers_core_.load(kRelaxed) == sched_getcpu(); }

 private:
  enum State : uint32_t { kAsleep = 0, kAwake = 1, kYielding = 2 };
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  std::atomic<uint32_t> state_;
  std::atomic<int32_t> writers_core_;
  std::atomic<int64_t> announced_at_;
};

}  // namespace arrayd::local
