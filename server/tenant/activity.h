#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>
#include <vector>

#include "proto/model/error.h"

namespace arrayd::tenant {

// Only grows, and may be read while it does.
class Count {
 public:
  void operator+=(int64_t amount) { value_.fetch_add(amount, std::memory_order_relaxed); }
  int64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> value_ = 0;
};

// What one session has done, or many. Thread-safe.
struct Counts {
  static constexpr std::array<int64_t, 12> kLatencyBoundsMicroseconds = {
      25,     100,     250,     1'000,     2'500,      10'000,
      25'000, 100'000, 250'000, 1'000'000, 10'000'000, 60'000'000};

  struct Moves {
    Count times;
    Count bytes;

    void Note(int64_t size) {
      times += 1;
      bytes += size;
    }
  };

  struct OnDevice {
    Count kernels;
    // Those that shared the kernel of a later one.
    Count fused_operations;
    Moves uploads;
    Moves downloads;
    Moves from_other_devices;
  };

  explicit Counts(int places) : devices(places) {}

  void NoteError(const absl::Status& error) { errors[static_cast<int>(model::KindOf(error))] += 1; }
  // Of an operation that the client waited for.
  void NoteAnswer(std::chrono::nanoseconds latency, const absl::Status& status);
  void Add(const Counts& other);

  std::vector<OnDevice> devices;  // By place.
  Count operations;
  std::array<Count, static_cast<int>(model::kLastErrorKind) + 1> errors;
  // By the first bound that the latency is within. The last is for those beyond all.
  std::array<Count, kLatencyBoundsMicroseconds.size() + 1> answers;
  Count latency_nanoseconds;
};

// What a tenant's sessions have done, ended ones included. Each counts by itself, so that they
// contend for nothing. Thread-safe.
class Activity {
 public:
  // One session's part.
  class Meter {
   public:
    explicit Meter(Activity& activity);
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;
    ~Meter();

    Counts& counts() const { return *counts_; }

   private:
    Activity& activity_;
    std::list<Counts>::iterator counts_;
  };

  explicit Activity(int places) : places_(places), ended_(places) {}

  void AddTo(Counts& total) const;

 private:
  const int places_;
  mutable std::mutex mutex_;
  std::list<Counts> open_;
  Counts ended_;
};

}  // namespace arrayd::tenant
