#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "kernels/share.h"

namespace arrayd::kernels {

// The rule by which every back end divides its time: start-time fair queueing. A share's virtual
// time is its device time over its weight, and of those that wait, the earliest goes next. The
// clock follows whoever was served last, and drags idle shares along so that they save nothing up.
//
// Thread-safe, but calls of Serve must not overlap.
class FairClock {
 public:
  // The most of the whole device's time that a share is ever owed. It keeps a tenant's place
  // between one operation and the next, and puts a light tenant ahead of a busy one.
  static constexpr std::chrono::milliseconds kMostOwed{25};

  // The device has so many seats, each of whose time is charged.
  explicit FairClock(int seats = 1) : most_owed_(seats * kMostOwed) {}

  // The lowest goes first.
  double Rank(const Share& share) const {
    return std::max(VirtualTime(share), now_ - InVirtualTime(share, most_owed_));
  }

  // Whether the share has had no more than its part, so that its small work need not queue.
  bool Owes(const Share& share) const { return VirtualTime(share) <= now_; }

  bool IsFarAhead(const Share& share) const {
    return VirtualTime(share) > now_ + InVirtualTime(share, std::chrono::milliseconds(1));
  }

  // The share's turn has come.
  void Serve(const Share& share) { now_ = std::max<double>(now_, Rank(share)); }

  // Comes before any work of the share, in a turn or not.
  void CatchUp(Share& share) const {
    double time = share.virtual_time_;
    const double least = now_ - InVirtualTime(share, most_owed_);
    while (time < least && !share.virtual_time_.compare_exchange_weak(time, least)) {
    }
  }

  static void Charge(Share& share, std::chrono::nanoseconds time) {
    share.nanoseconds_.fetch_add(time.count(), std::memory_order_relaxed);
    share.virtual_time_.fetch_add(InVirtualTime(share, time), std::memory_order_relaxed);
  }

 private:
  static double InVirtualTime(const Share& share, std::chrono::nanoseconds time) {
    return static_cast<double>(time.count()) / share.weight();
  }
  static double VirtualTime(const Share& share) { return share.virtual_time_; }

  const std::chrono::nanoseconds most_owed_;
  std::atomic<double> now_ = 0;
};

}  // namespace arrayd::kernels
