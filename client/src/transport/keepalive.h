#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

namespace arrayd::client {

// Tells a silent daemon from a busy one.
//
// gRPC's own keepalive cannot: its timer starts only once the ping is written, which a socket that
// a stopped daemon has let fill up never allows.
class Keepalive {
 public:
  using Duration = std::chrono::steady_clock::duration;
  enum class Verdict : uint8_t { kFine, kProbe, kSilent };

  Keepalive(Duration interval, Duration timeout) : interval_(interval), timeout_(timeout) {}

  // How often to call Judge.
  Duration period() const { return std::min({interval_ / 4, timeout_ / 4, kLongestPeriod}); }
  Duration limit() const { return interval_ + timeout_; }

  void Heard() { heard_ = true; }
  bool heard() const { return heard_; }

  void ProbeFinished(bool answered) {
    probing_ = false;
    heard_ |= answered;
  }

  Verdict Judge(Duration elapsed, bool answer_owed) {
    // A long gap means that this process was stopped, which is not the daemon's fault.
    quiet_ += std::min(elapsed, 2 * period());
    if (std::exchange(heard_, false) || !answer_owed) quiet_ = {};
    if (quiet_ >= limit()) return Verdict::kSilent;
    return quiet_ >= interval_ && !std::exchange(probing_, true) ? Verdict::kProbe : Verdict::kFine;
  }

 private:
  // The daemon's own pings are answered only while someone polls, which an idle session does once
  // a period.
  static constexpr Duration kLongestPeriod = std::chrono::milliseconds(200);

  Duration interval_;
  Duration timeout_;
  Duration quiet_{};
  bool heard_ = false;
  bool probing_ = false;
};

}  // namespace arrayd::client
