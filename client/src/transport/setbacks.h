#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace arrayd::client {

// Counts the connections in a row that broke before they got anything done. A proxy's limit breaks
// each new one in the same place, and resuming at once would go round for ever.
class Setbacks {
 public:
  static constexpr int kMostStalls = 10;

  // What a connection had to do when it broke.
  enum class Load : uint8_t { kIdle, kWaiting, kCarrying };

  void NoteBreak(std::chrono::steady_clock::duration lifetime, Load load, bool made_headway) {
    // One that lasted has met a timeout, as behind long work, and its successor may do better.
    const bool lasted = lifetime >= (load == Load::kCarrying ? kLongLife : kShortLife);
    in_a_row_ = made_headway || lasted ? 0 : in_a_row_ + 1;
    stalls_ = in_a_row_ == 0 || load == Load::kIdle ? 0 : stalls_ + 1;
  }

  // Before the next attempt. A lone break costs none.
  std::chrono::milliseconds pause() const {
    if (in_a_row_ < 2) return {};
    return kFirstPause * (1 << std::min<int64_t>(in_a_row_ - 2, kMostDoublings));
  }

  // Never for an idle session, which loses nothing by trying on.
  bool hopeless() const { return stalls_ >= kMostStalls; }

 private:
  static constexpr std::chrono::milliseconds kShortLife{500};
  static constexpr std::chrono::milliseconds kLongLife{20'000};
  static constexpr std::chrono::milliseconds kFirstPause{16};
  static constexpr int kMostDoublings = 6;

  int64_t in_a_row_ = 0;
  int stalls_ = 0;
};

}  // namespace arrayd::client
