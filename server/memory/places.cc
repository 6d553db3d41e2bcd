#include "server/memory/places.h"

#include <algorithm>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::memory {

Places::Places(std::vector<Candidate> candidates, std::optional<int64_t> limit, int64_t max_shared)
    : limit_(limit), max_shared_(max_shared) {
  for (Candidate& candidate : candidates) places_.emplace_back().candidate = std::move(candidate);
  for (Place& place : places_) {
    if (place.candidate.device != nullptr) MakePool(place);
  }
}

Places::~Places() {
  // Before any device: a cached block may hold the events of another.
  for (Place& place : places_) place.pool.reset();
}

absl::Status Places::Open(int place) {
  Place& chosen = places_[place];
  if (chosen.ready != nullptr) return absl::OkStatus();
  const std::lock_guard lock(chosen.opening);
  if (chosen.ready != nullptr) return absl::OkStatus();
  ARRAYD_ASSIGN_OR_RETURN(chosen.candidate.device, chosen.candidate.open());
  MakePool(chosen);
  return absl::OkStatus();
}

absl::StatusOr<Allocation> Places::Allocate(int64_t bytes, Requester requester) {
  absl::StatusOr<Allocation> allocation = pool(requester.place).Allocate(bytes, requester);
  if (allocation.ok()) allocation->place = requester.place;
  return allocation;
}

void Places::Free(Allocation allocation) {
  Pool& home = pool(allocation.place);
  home.Free(std::move(allocation));
}

std::vector<kernels::DeviceInfo> Places::Describe() const {
  std::vector<kernels::DeviceInfo> described;
  for (const Place& place : places_) {
    const Pool* open = place.ready;
    described.push_back(open != nullptr ? open->device().info() : place.candidate.info);
    described.back().memory_bytes = open != nullptr ? open->limit() : Bound(place);
  }
  return described;
}

absl::Status Places::Health() const {
  for (const Pool* open : OpenPools()) ARRAYD_RETURN_IF_ERROR(open->device().Health());
  return absl::OkStatus();
}

std::vector<Pool*> Places::OpenPools() const {
  std::vector<Pool*> pools;
  for (const Place& place : places_) {
    if (Pool* open = place.ready) pools.push_back(open);
  }
  return pools;
}

void Places::MakePool(Place& place) {
  kernels::Device& device = *place.candidate.device;
  const int64_t limit = limit_ ? Bound(place) : device.info().memory_bytes;
  place.pool = std::make_unique<Pool>(device, limit, max_shared_ / size());
  place.ready = place.pool.get();
}

int64_t Places::Bound(const Place& place) const {
  return std::min(limit_.value_or(INT64_MAX), place.candidate.info.memory_bytes);
}

}  // namespace arrayd::memory
