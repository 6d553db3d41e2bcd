#pragma once

#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/cpu/program/series.h"
#include "kernels/meter.h"

namespace arrayd::kernels::cpu {

// The kernels of a series run as one, so their meters divide its time by their efforts.
class SeriesMeters {
 public:
  // Follows Series::Add.
  void Add(std::shared_ptr<Meter> meter, const Series& series) {
    const Effort before = std::exchange(effort_, series.effort());
    if (meter != nullptr) parts_.push_back({std::move(meter), before, effort_});
  }

  Meter* whole() { return parts_.empty() ? nullptr : &whole_; }

  void Divide() const {
    const auto portion = [&](Meter::Duration time, Effort effort) {
      return std::chrono::duration_cast<Meter::Duration>(time * (effort / effort_));
    };
    const Meter::Stopwatch& run = whole_.running;
    for (const auto& [meter, from, to] : parts_) {
      meter->Charge(portion(whole_.charged(), to - from));
      meter->running.Add(run.began() + portion(run.length(), from),
                         portion(run.length(), to - from));
    }
    if (!parts_.empty() && whole_.compiling.pieces() > 0) {
      parts_[0].meter->compiling.Add(whole_.compiling.began(), whole_.compiling.length());
    }
  }

 private:
  struct Part {
    std::shared_ptr<Meter> meter;
    Effort from;
    Effort to;
  };

  std::vector<Part> parts_;
  Effort effort_ = 0;
  Meter whole_;
};

}  // namespace arrayd::kernels::cpu
