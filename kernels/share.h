#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace arrayd::kernels {

// One tenant's claim on the time of one device, which all its streams there draw on. Thread-safe.
class Share {
 public:
  explicit Share(double weight) : weight_(weight) {}

  double weight() const { return weight_; }
  std::chrono::nanoseconds device_time() const { return std::chrono::nanoseconds(nanoseconds_); }

 private:
  const double weight_;
  std::atomic<int64_t> nanoseconds_ = 0;
};

}  // namespace arrayd::kernels
