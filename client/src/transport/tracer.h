#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <span>
#include <thread>
#include <unordered_set>
#include <utility>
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

  // A backlog is a wait for the daemon to take more operations. A count is the read that tells the
  // size of a mask's selection.
  enum class Wait : uint8_t { kWork, kRead, kUpload, kBacklog, kCount };
  static constexpr uint32_t kKindsOfWait = 5;

  // A site of one profile, for work that the client puts off.
  struct Mark {
    uint32_t profile;
    uint32_t site;
  };
  // While it lives, what this thread does belongs to the mark, if that is of the present profile.
  class Deferred {
   public:
    explicit Deferred(Mark mark) : outer_(std::exchange(deferred_, mark)) {}
    Deferred(const Deferred&) = delete;
    Deferred& operator=(const Deferred&) = delete;
    ~Deferred() { deferred_ = outer_; }

   private:
    const Mark outer_;
  };
  // While it lives, this thread's reads are counts.
  class Counting {
   public:
    Counting() { is_counting_ = true; }
    Counting(const Counting&) = delete;
    Counting& operator=(const Counting&) = delete;
    ~Counting() { is_counting_ = false; }
  };

  struct Tally {
    int64_t count = 0;
    int64_t nanoseconds = 0;
  };
  struct Site {
    const Tally& operator[](Wait wait) const { return waits[static_cast<int>(wait)]; }

    std::array<Tally, kKindsOfWait> waits;
    int64_t page_reads = 0;
    // Of data that seems to have been uploaded before.
    int64_t repeated_uploads = 0;
    int64_t repeated_bytes = 0;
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
    const uint32_t site = Here().site;
    return site == sent_ ? 0 : sent_ = site;
  }
  Mark Here() { return deferred_.profile == serial_ ? deferred_ : Mark{serial_, locator_.Here()}; }
  void NotePageRead() { ++At(Here().site).page_reads; }
  void NoteUpload(std::span<const std::byte> data);

  Waiting BeginWait(Wait kind);
  void EndWait(const Waiting& waiting);

  Clock::time_point began() const { return began_; }
  const std::vector<Site>& sites() const { return sites_; }
  // A subject is a site times kKindsOfWait, plus the kind.
  const model::Timeline& timeline() const { return timeline_; }

 private:
  Site& At(uint32_t site);

  static inline std::atomic<uint32_t> profiles_ = 0;
  static inline thread_local Mark deferred_{};
  static inline thread_local bool is_counting_ = false;

  Locator& locator_;
  const uint32_t serial_ = ++profiles_;
  const Clock::time_point began_ = Clock::now();
  uint32_t sent_ = 0;
  std::vector<Site> sites_;
  std::vector<std::thread::id> threads_;
  std::unordered_set<size_t> uploaded_;  // Hashes of samples.
  model::Timeline timeline_;
};

}  // namespace arrayd::client
