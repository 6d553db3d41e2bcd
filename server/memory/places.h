#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "server/memory/pool.h"
#include "server/memory/room.h"
#include "server/memory/spares.h"

namespace arrayd::memory {

// The daemon's devices by number, each opened when first used and given a pool and a room. The CPU
// is among them, and open. Thread-safe.
class Places final : public Allocator {
 public:
  struct Candidate {
    kernels::DeviceInfo info;                 // With all the memory that it has.
    std::unique_ptr<kernels::Device> device;  // Null until `open` has made it.
    std::function<absl::StatusOr<std::unique_ptr<kernels::Device>>()> open;
  };

  // Without a `limit`, each device lends what it finds sensible. `max_shared` is over all of them.
  Places(std::vector<Candidate> candidates, std::optional<int64_t> limit, int64_t max_shared);
  ~Places() override;

  int size() const { return static_cast<int>(places_.size()); }
  // The CPU's place.
  int host() const { return host_; }
  const std::string& name(int place) const { return places_[place].candidate.info.name; }
  Spares& spares() { return spares_; }

  // After a failure, the next call tries again.
  absl::Status Open(int place);
  bool is_open(int place) const { return places_[place].ready != nullptr; }
  // Of a place that is open.
  Pool& pool(int place) const { return *places_[place].ready; }
  Room& room(int place) const { return *places_[place].room; }
  // Of any place.
  Room::Spilled spilled(int place) const;

  // From the room of the requester's place, which is open.
  absl::StatusOr<Allocation> Allocate(int64_t bytes, Requester requester) override;
  void Free(Allocation allocation) override;

  // Each with the memory that may be used: until it is open, a bound on that.
  std::vector<kernels::DeviceInfo> Describe() const;
  absl::Status Health() const;
  std::vector<Pool*> OpenPools() const;

 private:
  struct Place {
    Candidate candidate;
    std::mutex opening;
    std::unique_ptr<Pool> pool;
    std::unique_ptr<Room> room;
    std::atomic<Pool*> ready = nullptr;
  };

  void MakePool(int number);
  int64_t Bound(const Place& place) const;

  const std::optional<int64_t> limit_;
  const int64_t max_shared_;
  int host_ = 0;
  std::deque<Place> places_;
  Spares spares_;
};

}  // namespace arrayd::memory
