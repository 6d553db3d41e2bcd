#include "server/memory/places.h"

#include <algorithm>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::memory {

Places::Places(std::vector<Candidate> candidates, std::optional<int64_t> limit, int64_t max_shared)
    : limit_(limit), max_shared_(max_shared) {
  for (Candidate& candidate : candidates) places_.emplace_back().candidate = std::move(candidate);
  while (name(host_) != "cpu") ++host_;
  MakePool(host_);
  for (int place = 0; place < size(); ++place) {
    if (place != host_ && places_[place].candidate.device != nullptr) MakePool(place);
  }
}

Places::~Places() {
  for (Place& place : places_) place.room.reset();
  // Before any device: a cached block may hold the events of another.
  for (Place& place : places_) place.pool.reset();
}

absl::Status Places::Open(int place) {
  Place& chosen = places_[place];
  if (chosen.ready != nullptr) return absl::OkStatus();
  const std::lock_guard lock(chosen.opening);
  if (chosen.ready != nullptr) return absl::OkStatus();
  ARRAYD_ASSIGN_OR_RETURN(chosen.candidate.device, chosen.candidate.open());
  MakePool(place);
  return absl::OkStatus();
}

absl::StatusOr<Allocation> Places::Allocate(int64_t bytes, Requester requester) {
  Room& home = room(requester.place);
  absl::StatusOr<Allocation> allocation = home.Allocate(bytes, requester);
  if (allocation.ok()) {
    allocation->place = requester.place;
    allocation->room = &home;
  }
  return allocation;
}

void Places::Free(Allocation allocation) {
  Pool& home = pool(allocation.place);
  home.Free(std::move(allocation));
}

Room::Spilled Places::spilled(int place) const {
  return places_[place].ready != nullptr ? room(place).spilled() : Room::Spilled{};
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

void Places::MakePool(int number) {
  Place& place = places_[number];
  kernels::Device& device = *place.candidate.device;
  const int64_t limit = limit_ ? Bound(place) : device.info().memory_bytes;
  place.pool = std::make_unique<Pool>(device, limit, max_shared_ / size());
  place.room = std::make_unique<Room>(number, *place.pool, number == host_ ? nullptr : &pool(host_),
                                      spares_);
  place.ready = place.pool.get();
}

int64_t Places::Bound(const Place& place) const {
  return std::min(limit_.value_or(INT64_MAX), place.candidate.info.memory_bytes);
}

}  // namespace arrayd::memory
