#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

#include "proto/model/timeline.h"

namespace arrayd::client {

// Tells where in the user's program the calling thread is. It is asked under the connection's lock,
// so it must run none of that program's code.
class Locator {
 public:
  virtual ~Locator() = default;

  // Sites are numbered from 1, without gaps, and stay below model::kMaxSites.
  virtual uint32_t Here() = 0;
};

// The client's half of a profile: where operations come from, and how long callers wait. It belongs
// to its connection's lock.
class Tracer {
 public:
  using Clock = std::chrono::steady_clock;

  // A backlog is a wait for the daemon to take more operations.
  enum class Wait : uint8_t { kWork, kRead, kUpload, kBacklog };
  static constexpr uint32_t kKindsOfWait = 4;

  struct Tally {
    int64_t count = 0;
    int64_t nanoseconds = 0;
  };
  struct Site {
    const Tally& operator[](Wait wait) const { return waits[static_cast<int>(wait)]; }

    std::array<Tally, kKindsOfWait> waits;
    int64_t page_reads = 0;
  };

  struct Waiting {
    uint32_t site = 0;
    Wait kind = Wait::kWork;
    Clock::time_point begin;
  };

  // `locator` must last as long as a connection uses this.
  explicit Tracer(Locator& locator) : locator_(locator) {}

  // The site to send with the operation that has just been added, or zero if it is the last one's.
  uint32_t ChangedSite() {
    const uint32_t site = locator_.Here();
    return site == sent_ ? 0 : sent_ = site;
  }
  void NotePageRead() { ++At(locator_.Here()).page_reads; }

  Waiting BeginWait(Wait kind);
  void EndWait(const Waiting& waiting);

  Clock::time_point began() const { return began_; }
  const std::vector<Site>& sites() const { return sites_; }
  // A subject is a site times kKindsOfWait, plus the kind.
  const model::Timeline& timeline() const { return timeline_; }

 private:
  Site& At(uint32_t site);

  Locator& locator_;
  const Clock::time_point began_ = Clock::now();
  uint32_t sent_ = 0;
  std::vector<Site> sites_;
  std::vector<std::thread::id> threads_;
  model::Timeline timeline_;
};

}  // namespace arrayd::client
