#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace arrayd::kernels {

// How a back end that compiles its kernels has come by them.
struct Compiling {
  std::atomic<int64_t> memory_hits = 0;
  std::atomic<int64_t> disk_hits = 0;
  std::atomic<int64_t> compiles = 0;
  std::atomic<int64_t> nanoseconds = 0;  // Spent in the compiler.
};

// One tenant's claim on the time of one device, which all its streams there draw on. Thread-safe.
class Share {
 public:
  // `weight` is positive.
  explicit Share(double weight) : weight_(weight) {}

  double weight() const { return weight_; }
  // Counts for the time that it takes from now on.
  void set_weight(double weight) { weight_ = weight; }
  // How long its kernels have run, summed over a CPU's threads. See Device::SettleShares.
  std::chrono::nanoseconds device_time() const { return std::chrono::nanoseconds(nanoseconds_); }
  Compiling& compiling() { return compiling_; }

 private:
  friend class FairClock;

  std::atomic<double> weight_;
  std::atomic<int64_t> nanoseconds_ = 0;
  std::atomic<double> virtual_time_ = 0;  // With what it let pass unused.
  Compiling compiling_;
};

}  // namespace arrayd::kernels
