#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/device.h"
#include "proto/model/error.h"

namespace arrayd::memory {

class Owner;
class Room;

// Names a stream among all of the daemon's.
using StreamId = uint64_t;

// The end of some work that touches a piece of memory.
struct Fence {
  StreamId stream = 0;
  std::shared_ptr<const kernels::Event> event;
  uint64_t session = 0;  // Zero for a stream of no session.
};
using Fences = absl::InlinedVector<Fence, 2>;

inline bool HaveEnded(const Fences& fences) {
  return std::ranges::all_of(fences, [](const Fence& fence) { return fence.event->Ready(); });
}

// Who asks for memory.
struct Requester {
  StreamId stream = 0;
  // Ends a wait for memory that other work still uses.
  const std::atomic<bool>* cancelled = nullptr;
  int place = 0;
  // Asks for an allocation of its own, which the client can map.
  bool shared = false;
  // Whether to move other blocks to the host if need be, waiting for them to fall idle.
  bool may_spill = false;
  Owner* owner = nullptr;

  absl::Status CheckWanted() const {
    if (cancelled == nullptr || !*cancelled) return absl::OkStatus();
    return model::Error(model::ErrorKind::kCancelled, "the work was cancelled");
  }
};

struct Allocation {
  // Null and zero while it is spilled.
  std::byte* data = nullptr;
  int64_t bytes = 0;  // At least what was asked for.
  int64_t requested = 0;
  // Work that may still touch the memory. Whoever writes to it must come after all of these.
  Fences fences;
  // Who used it last, so that what a client leaves in a cache can go when the client does.
  const void* user = nullptr;
  kernels::Device* device = nullptr;
  int place = 0;
  // Owns the memory, if it was asked for as shared.
  std::unique_ptr<kernels::SharedMemory> shared;
  Room* room = nullptr;
  Owner* owner = nullptr;
  // Whether `owner` only keeps it from being freed: it is an old version of a named array, or one
  // that its publisher has let go.
  bool kept = false;
  // Whether another tenant has used it since it was allocated, so that a fence may be theirs.
  bool lent = false;

  bool IsOnlyUsedBy(const Owner* tenant) const { return owner == tenant && !lent; }
};

// Stream-ordered memory. Each policy is an Allocator over another. Thread-safe.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // `bytes` is positive. Any fence of the result that is not yet ready is on the requester's
  // stream.
  virtual absl::StatusOr<Allocation> Allocate(int64_t bytes, Requester requester) = 0;

  // Returns at once: queued work may go on using the memory until its fences.
  virtual void Free(Allocation allocation) = 0;

  // So many bytes of its allocations will be freed straight to their Owner.
  virtual void Disown(int64_t /*bytes*/) {}
};

// The tenant who is charged for an allocation, and for the host's memory while that is spilled.
class Owner : public Allocator {
 public:
  // Of the host's memory.
  struct Standing {
    int64_t held = 0;  // With what it is asking for.
    // By its quotas.
    int64_t limit = INT64_MAX;
    int64_t headroom = INT64_MAX;
  };

  virtual Standing OnHost() const = 0;

  virtual int64_t SpillRoom() const = 0;
  // Says why, if so many bytes are beyond SpillRoom.
  virtual absl::Status CheckSpill(int64_t bytes) const = 0;
  virtual bool ChargeSpill(int place, int64_t bytes) = 0;
  virtual void RefundSpill(int place, int64_t bytes) = 0;

  // Takes over (+1) or gives up (-1) the charge for memory that exists, and so cannot be refused.
  virtual void Recount(const Allocation& allocation, bool spilled, int sign) = 0;

 private:
  friend class Patience;

  mutable std::atomic<std::chrono::steady_clock::time_point> gave_up_at_ =
      std::chrono::steady_clock::time_point::min();
};

}  // namespace arrayd::memory
