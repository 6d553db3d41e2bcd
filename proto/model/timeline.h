#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace arrayd::model {

// What happened when, in bounded memory: the more there is, the more neighbours are joined.
class Timeline {
 public:
  static constexpr size_t kMostSpans = 1 << 16;

  // The values are the wire's, which has no waits: those are the client's.
  enum class Activity : uint8_t { kKernels = 1, kSmallSteps, kCompiling, kWaits };

  struct Track {
    Activity activity = Activity::kKernels;
    uint32_t device = 0;
    uint32_t lane = 0;  // A stream, or for waits a thread.

    auto operator<=>(const Track&) const = default;
  };

  // In nanoseconds.
  struct Span {
    uint32_t subject = 0;  // Of spans that were joined, one that took much of their time.
    int64_t begin = 0;
    int64_t length = 0;
    int64_t count = 1;
    int64_t busy = length;
    int64_t lead = busy;  // By how much the subject is ahead of the others.

    int64_t end() const { return begin + length; }
  };

  // A span that would begin before its track's last has ended is moved behind that. There must be
  // far fewer tracks than kMostSpans.
  void Add(Track track, Span span);
  // Joins neighbours as long as they last no longer than `grain` together.
  void Coarsen(int64_t grain);

  const std::map<Track, std::vector<Span>>& tracks() const { return tracks_; }
  size_t size() const { return size_; }

 private:
  bool Join(Span& last, const Span& next) const;

  std::map<Track, std::vector<Span>> tracks_;
  size_t size_ = 0;
  int64_t grain_ = 0;
};

}  // namespace arrayd::model
