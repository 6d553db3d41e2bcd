#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/device.h"
#include "kernels/fair_clock.h"

namespace arrayd::kernels::cuda {

// What a GPU has been given can be neither reordered nor cancelled. So all its streams together
// keep only a few slices in flight, and wait here, in FairClock's order, to add one. Knows nothing
// of the driver, and has no thread: whoever needs room charges the turns that have ended.
// Thread-safe.
class Gate {
 public:
  static constexpr int kSlicesInFlight = 4;

  // One stream.
  struct Entrant {
    std::shared_ptr<Share> share;
    std::atomic<bool> cancelled = false;
  };

  // Launches that were queued together, between two timed events.
  struct Turn {
    std::shared_ptr<const Event> start;
    std::shared_ptr<const Event> end;  // Null if it could not be recorded.
    int64_t cost = 0;
    // Small launches that went untimed, and are taken to have lasted as long as this one.
    int untimed_alike = 0;
  };

  enum class Size : uint8_t { kSmall, kSlice };

  explicit Gate(int64_t slice_cost) : slice_cost_(slice_cost) {}

  // Waits until the entrant may queue a turn, or says that it is cancelled. It then holds up the
  // shares that rank after it, until it enters again or leaves.
  absl::Status Enter(Entrant& entrant, Size size);
  void Add(const Entrant& entrant, Turn turn);
  void Leave(const Entrant& entrant);

  void Cancel(Entrant& entrant);

  // Charges the turns that have ended.
  void Settle();

 private:
  struct Place {
    const Entrant* entrant;
    bool admitted;
  };
  struct Flight {
    std::shared_ptr<Share> share;
    Turn turn;
  };

  // These need the lock.
  absl::Status AwaitTurn(const Entrant& entrant, Size size, std::unique_lock<std::mutex>& lock);
  bool HasRoom() const;
  bool IsNext(const Entrant& entrant) const;
  void Remove(const Entrant& entrant);
  void ChargeEnded();

  const int64_t slice_cost_;
  std::mutex mutex_;
  std::condition_variable changed_;
  FairClock fair_;
  std::vector<Place> line_;      // In order of arrival.
  std::vector<Flight> flights_;  // Oldest first.
  std::shared_ptr<const Event> charged_until_;
};

}  // namespace arrayd::kernels::cuda
