#pragma once

#include <array>
#include <atomic>
#include <chrono>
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
  // A share is alone once it has had this many turns in a row, or if no other has had any.
  static constexpr int kTurnsUntilAlone = 256;
  static constexpr int kKinds = 64;

  // One stream.
  struct Entrant {
    std::shared_ptr<Share> share;
    std::atomic<bool> cancelled = false;
  };

  // Launches that were queued together.
  struct Turn {
    // Without a start it is charged for its cost, at the pace of the last timed turn of its kind.
    std::shared_ptr<const Event> start;
    std::shared_ptr<const Event> end;  // Null if it could not be recorded.
    int64_t cost = 0;
    // Small launches that went untimed, and are taken to have lasted as long as this one.
    int untimed_alike = 0;
    int kind = 0;  // Less than kKinds.
    std::shared_ptr<Meter> meter;
    std::chrono::steady_clock::time_point opened;  // If it was meant to be timed.
  };

  enum class Size : uint8_t { kSmall, kSlice };
  enum class Company : uint8_t { kAlone, kWithOthers };

  Gate(int64_t slice_cost, std::chrono::nanoseconds estimated_slice_time);

  // Waits until the entrant may queue a turn, or says that it is cancelled. Until it enters again
  // or leaves, it keeps the shares that rank after it to one slice in flight: it will most likely
  // be back in a moment, but a call of the driver can also take a second.
  absl::StatusOr<Company> Enter(Entrant& entrant, Size size);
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
    const Entrant* entrant;  // Only tells streams apart: it may be gone.
    std::shared_ptr<Share> share;
    Turn turn;
    int64_t room;  // What it takes of the room for slices in flight.
  };
  enum class Outlook : uint8_t { kGo, kOvertakes, kNeedsRoom, kBehindAWaiter };

  // These need the lock.
  absl::Status AwaitTurn(const Entrant& entrant, Size size, std::unique_lock<std::mutex>& lock);
  absl::Status AwaitEnd(const Flight& flight, std::unique_lock<std::mutex>& lock);
  Outlook OutlookFor(const Entrant& entrant) const;
  bool IsQueuing(const Share& share) const;
  const Flight& LastBeforeASlice() const;
  void Remove(const Entrant& entrant);
  std::vector<Flight> TakeEnded();
  void ChargeEnded();
  static void Charge(const Flight& flight, std::chrono::nanoseconds time);

  const int64_t slice_cost_;
  std::mutex mutex_;
  std::condition_variable changed_;
  FairClock fair_;
  std::vector<Place> line_;      // In order of arrival.
  std::vector<Flight> flights_;  // Oldest first.
  int64_t room_taken_ = 0;       // By the flights.
  std::shared_ptr<const Event> charged_until_;
  std::array<double, kKinds> nanoseconds_per_cost_;
  const Share* last_share_ = nullptr;  // Only compared.
  int turns_until_alone_ = 0;
  int overtakings_ = 0;  // The latest turns that went ahead of a share which was queuing.
};

}  // namespace arrayd::kernels::cuda
