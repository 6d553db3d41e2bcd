#pragma once

#include <chrono>

#include "absl/functional/function_ref.h"
#include "proto/local/bell.h"

namespace arrayd::local {

// Waits for news in shared memory without sleeping, for as long as that has lately paid. Waking a
// sleeper costs as much as thirty round trips between two ends that spin.
class Spinner {
 public:
  using Clock = std::chrono::steady_clock;
  using HasNews = absl::FunctionRef<bool()>;

  // These say whether news has come. This one holds on to the core, for a few microseconds at most.
  bool SpinBriefly(const Bell& bell, HasNews has_news) const;
  // For much longer, but any other thread that wants the core has it first.
  bool SpinYielding(Bell& bell, HasNews has_news);
  // The sleep that followed a fruitless SpinYielding has ended with news.
  void NoteWoken();
  // For the daemon's threads, before each wait: moves off the writer's core if the two keep sharing
  // it. A client's threads are the user's to place.
  void KeepApart(const Bell& bell) {
    times_together_ = bell.SharesCore() ? times_together_ + 1 : 0;
    if (times_together_ >= kTimesTogether) MoveAway();
  }
  // Whether SpinYielding would return at once.
  bool Rests(Clock::time_point now) const;

 private:
  // Moving takes as long as a wake-up, which one message is not worth.
  static constexpr int kTimesTogether = 3;

  // A time to refrain, which grows if its cause comes back as soon as it is over.
  class BackOff {
   public:
    bool Lasts(Clock::time_point now) const { return now < end_; }
    void Begin(Clock::time_point cause_began, Clock::time_point now);

   private:
    Clock::time_point end_;
    Clock::duration length_{};
  };

  void MoveAway();

  // The waits in a row that were too long to spin through.
  int misses_ = 0;
  Clock::time_point began_;
  // While other threads keep the cores busy, a sleeper gets one back sooner than a spinner does.
  BackOff crowded_;
  int times_together_ = 0;
  BackOff moved_;
};

}  // namespace arrayd::local
