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
  // Whether SpinYielding would return at once.
  bool Rests(Clock::time_point now) const;

 private:
  void BackOff(Clock::time_point now);

  // The waits in a row that were too long to spin through.
  int misses_ = 0;
  Clock::time_point began_;
  // While other threads keep the cores busy, a sleeper gets one back sooner than a spinner does.
  Clock::time_point crowded_until_;
  Clock::duration back_off_{};
};

}  // namespace arrayd::local
