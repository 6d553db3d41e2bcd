#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <utility>

#include "kernels/device.h"

namespace arrayd::kernels {

// What one call of a stream has taken, for a profile. The stream shares in it until the work has
// ended and its share has been charged. Thread-safe.
class Meter {
 public:
  using Clock = std::chrono::steady_clock;
  using Duration = std::chrono::nanoseconds;

  // The time of something that may happen in several pieces.
  class Stopwatch {
   public:
    void Add(Clock::time_point begin, Duration length) {
      if (pieces_++ == 0) began_ = begin;
      nanoseconds_ += length.count();
    }

    int64_t pieces() const { return pieces_; }
    Clock::time_point began() const { return began_; }
    Duration length() const { return Duration(nanoseconds_); }

   private:
    std::atomic<int64_t> pieces_ = 0;
    std::atomic<Clock::time_point> began_ = Clock::time_point();
    std::atomic<int64_t> nanoseconds_ = 0;
  };

  // While it lives, this thread works for `meter`, which may be null.
  class Scope {
   public:
    explicit Scope(Meter* meter) : outer_(std::exchange(current_, meter)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { current_ = outer_; }

   private:
    Meter* const outer_;
  };

  // Adds its lifetime to a stopwatch of the meter that this thread works for, if there is one.
  class Lap {
   public:
    explicit Lap(Stopwatch Meter::* which)
        : watch_(current_ != nullptr ? &(current_->*which) : nullptr) {
      if (watch_ != nullptr) begin_ = Clock::now();
    }
    Lap(const Lap&) = delete;
    Lap& operator=(const Lap&) = delete;
    ~Lap() {
      if (watch_ != nullptr) watch_->Add(begin_, Clock::now() - begin_);
    }

   private:
    Stopwatch* const watch_;
    Clock::time_point begin_;
  };

  static Meter* current() { return current_; }

  // As Share::device_time counts it.
  void Charge(Duration time) { charged_ += time.count(); }
  Duration charged() const { return Duration(charged_); }

  // By the wall clock. A GPU's work begins no earlier than `running` says.
  Stopwatch running;
  Stopwatch compiling;

 private:
  static inline thread_local Meter* current_ = nullptr;

  std::atomic<int64_t> charged_ = 0;
};

// While it lives, all that this thread has `stream` do goes on `meter`.
class Metering {
 public:
  Metering(Stream& stream, const std::shared_ptr<Meter>& meter)
      : stream_(stream), scope_(meter.get()) {
    stream_.MeterWith(meter);
  }
  Metering(const Metering&) = delete;
  Metering& operator=(const Metering&) = delete;
  ~Metering() { stream_.MeterWith(nullptr); }

 private:
  Stream& stream_;
  const Meter::Scope scope_;
};

}  // namespace arrayd::kernels
