#include "server/tenant/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "proto/model/error.h"
#include "server/memory/patience.h"
#include "server/memory/reserve.h"

namespace arrayd::tenant {
namespace {

constexpr std::chrono::microseconds kPollInterval{500};

}  // namespace

Memory::Memory(std::string_view tenant, memory::Places& places)
    : places_(places), host_(tenant, "bytes of host memory"), overhead_(tenant, *this) {
  for (int place = 0; place < places.size(); ++place) {
    devices_.emplace_back(tenant, "bytes of memory on " + places.name(place));
  }
}

void Memory::Apply(const Policy& policy) {
  host_.set_limit(policy.host_memory.value_or(Quota::kUnlimited));
  for (OnDevice& device : devices_) {
    device.quota.set_limit(policy.device_memory.value_or(Quota::kUnlimited));
  }
  overhead_.FitRingsTo(Limit(places_.host()));
}

absl::StatusOr<memory::Allocation> Memory::Allocate(int64_t bytes, memory::Requester requester) {
  ARRAYD_RETURN_IF_ERROR(overhead_.blocks.Take(1));
  absl::StatusOr<memory::Allocation> allocation = AllocateCharged(bytes, requester);
  if (!allocation.ok()) overhead_.blocks.Give(1);
  return allocation;
}

absl::StatusOr<memory::Allocation> Memory::AllocateCharged(int64_t bytes,
                                                           memory::Requester requester) {
  const int place = requester.place;
  requester.owner = this;
  // Without a quota, it is for the device to refuse a size that no count could hold.
  if (Headroom(place) == Quota::kUnlimited && bytes > places_.pool(place).limit()) {
    return places_.Allocate(bytes, requester);
  }
  ARRAYD_RETURN_IF_ERROR(Charge(place, bytes));
  absl::StatusOr<memory::Allocation> allocation = [&]() -> absl::StatusOr<memory::Allocation> {
    ARRAYD_RETURN_IF_ERROR(AwaitDraining(bytes, requester));
    return places_.Allocate(bytes, requester);
  }();
  if (!allocation.ok()) {
    Refund(place, bytes);
    return allocation;
  }
  allocation->owner = this;
  allocation->requested = bytes;
  if (!requester.shared) return allocation;

  // Its padding is within the client's reach.
  Refund(place, bytes);
  allocation->requested = allocation->bytes;
  absl::Status status = CheckMappedReserve(place, allocation->bytes);
  if (status.ok()) status = Charge(place, allocation->bytes);
  if (!status.ok()) {
    places_.Free(*std::move(allocation));
    return status;
  }
  devices_[place].mapped_bytes += allocation->bytes;
  ++devices_[place].mapped_count;
  return allocation;
}

// Mapped buffers cannot be spilled, and a device has only so many. The pool has counted the new
// one.
absl::Status Memory::CheckMappedReserve(int place, int64_t bytes) const {
  const memory::Pool& pool = places_.pool(place);
  const OnDevice& device = devices_[place];
  const int64_t count = memory::ReserveOf(pool.max_shared(), device.mapped_count + 1);
  if (pool.max_shared() - pool.shared_count() < count) {
    return model::Error(
        model::ErrorKind::kMemory,
        fmt::format("{} can have {} mapped buffers at once, over all sessions, and a tenant must "
                    "leave {} of them for the others",
                    places_.name(place), pool.max_shared(), count));
  }
  if (place == places_.host() || device.quota.limit() <= pool.limit()) return absl::OkStatus();
  const int64_t reserved = memory::ReservedBytes(pool.limit(), device.mapped_bytes + bytes);
  if (pool.limit() - pool.shared_bytes() >= reserved) return absl::OkStatus();
  return model::Error(
      model::ErrorKind::kMemory,
      fmt::format("out of memory on {}: {} bytes asked for, with {} mapped of {}; a tenant without "
                  "a quota must leave {} for the others",
                  places_.name(place), bytes, pool.shared_bytes() - bytes, pool.limit(), reserved));
}

void Memory::Free(memory::Allocation allocation) {
  NoteDraining(allocation, allocation.place, allocation.requested);
  Recount(allocation, /*spilled=*/false, -1);
  allocation.kept = false;
  places_.Free(std::move(allocation));
}

void Memory::NoteDraining(const memory::Allocation& allocation, int place, int64_t bytes) {
  if (Headroom(place) == Quota::kUnlimited || memory::HaveEnded(allocation.fences)) return;
  constexpr size_t kSlack = 16;
  OnDevice& device = devices_[place];
  const std::lock_guard lock(device.mutex);
  if (device.draining.size() >= 2 * device.size_after_pruning + kSlack) device.Prune();
  device.draining.push_back({bytes, allocation.fences, allocation.lent});
  device.draining_bytes += bytes;
}

absl::Status Memory::PayOverhead(int64_t bytes) {
  const int host = places_.host();
  ARRAYD_RETURN_IF_ERROR(Charge(host, bytes));
  absl::Status status;
  do {
    status = places_.pool(host).TakeOverhead(bytes, *this);
  } while (!status.ok() && places_.spares().FreeOne(host));
  if (status.ok()) {
    overhead_bytes_ += bytes;
  } else {
    Refund(host, bytes);
  }
  return status;
}

void Memory::RefundOverhead(int64_t bytes) {
  overhead_bytes_ -= bytes;
  places_.pool(places_.host()).GiveOverhead(bytes);
  Refund(places_.host(), bytes);
}

memory::Owner::Standing Memory::OnHost() const {
  const OnDevice& cpu = devices_[places_.host()];
  return {host_.used() + cpu.kept, std::min(cpu.quota.limit(), host_.limit()),
          Headroom(places_.host())};
}

bool Memory::ChargeSpill(int place, int64_t bytes) {
  if (!host_.Take(bytes).ok()) return false;
  devices_[place].spilled += bytes;
  return true;
}

void Memory::RefundSpill(int place, int64_t bytes) {
  devices_[place].spilled -= bytes;
  host_.Give(bytes);
}

void Memory::Recount(const memory::Allocation& allocation, bool spilled, int sign) {
  const int64_t bytes = sign * allocation.requested;
  overhead_.blocks.Force(sign);
  if (allocation.shared != nullptr) {
    devices_[allocation.place].mapped_bytes += bytes;
    devices_[allocation.place].mapped_count += sign;
  }
  if (spilled) RefundSpill(allocation.place, -bytes);
  if (allocation.kept) {
    devices_[allocation.place].kept += bytes;
  } else {
    Refund(allocation.place, -bytes);
  }
}

absl::Status Memory::CheckKeptFits(int place) const {
  const OnDevice& device = devices_[place];
  if (device.kept <= Headroom(place)) return absl::OkStatus();
  absl::Status status = device.quota.Check(device.kept);
  if (place == places_.host()) status.Update(host_.Check(device.kept));
  return status;
}

absl::Status Memory::CheckKept(int place) const {
  absl::Status status = CheckKeptFits(place);
  if (status.ok()) return status;
  return model::InContext(
      "results still to be computed or fetched keep old versions of named arrays", status);
}

absl::Status Memory::CheckMayAttach(int place) const {
  absl::Status status = CheckKeptFits(place);
  const memory::Pool& pool = places_.pool(place);
  const Standing standing = OnHost();
  if (status.ok() && place == places_.host() && standing.limit > pool.limit()) {
    const int64_t reserved = memory::ReservedBytes(pool.limit(), standing.held);
    if (pool.limit() - pool.usage().in_use < reserved) {
      status = model::Error(
          model::ErrorKind::kMemory,
          fmt::format("out of memory on {}: a tenant without a quota must leave {} bytes for the "
                      "others",
                      places_.name(place), reserved));
    }
  }
  if (status.ok()) return status;
  return model::InContext("the tenant keeps attached arrays that were replaced or unpublished",
                          status);
}

int64_t Memory::Limit(int place) const {
  return std::min({places_.pool(place).limit(), devices_[place].quota.limit(),
                   place == places_.host() ? host_.limit() : Quota::kUnlimited});
}

// The copies that its sessions keep are no reason to refuse it.
absl::Status Memory::Charge(int place, int64_t bytes) {
  while (true) {
    absl::Status status = TryCharge(place, bytes);
    if (status.ok()) return status;
    if (places_.spares().FreeOne(place, this)) continue;
    if (place != places_.host() || overhead_bytes_ == 0) return status;
    return model::Error(model::ErrorKind::kMemory,
                        fmt::format("{} ({} of them as overhead)", std::string(status.message()),
                                    overhead_bytes()));
  }
}

void Memory::Refund(int place, int64_t bytes) {
  devices_[place].quota.Give(bytes);
  if (place == places_.host()) host_.Give(bytes);
}

void Memory::OnDevice::Prune() {
  std::erase_if(draining, [&](const Draining& freed) {
    if (!memory::HaveEnded(freed.fences)) return false;
    draining_bytes -= freed.bytes;
    return true;
  });
  size_after_pruning = draining.size();
}

// Old versions take at most half of a quota, which leaves room for the results that let them go.
absl::Status Memory::TryCharge(int place, int64_t bytes) {
  const auto take = [&](Quota& quota) {
    const int64_t kept = std::min(devices_[place].kept.load(), quota.limit() / 2);
    if (kept > 0) ARRAYD_RETURN_IF_ERROR(quota.Check(kept + std::min(bytes, INT64_MAX - kept)));
    return quota.Take(bytes);
  };
  ARRAYD_RETURN_IF_ERROR(take(devices_[place].quota));
  if (place != places_.host()) return absl::OkStatus();
  absl::Status status = take(host_);
  if (!status.ok()) devices_[place].quota.Give(bytes);
  return status;
}

int64_t Memory::Headroom(int place) const {
  const auto left = [](const Quota& quota) {
    return quota.limit() == Quota::kUnlimited ? Quota::kUnlimited : quota.limit() - quota.used();
  };
  return std::min(left(devices_[place].quota),
                  place == places_.host() ? left(host_) : Quota::kUnlimited);
}

// Otherwise a tenant could fill a device with arrays that it has released behind a long kernel.
absl::Status Memory::AwaitDraining(int64_t bytes, const memory::Requester& requester) {
  OnDevice& device = devices_[requester.place];
  const auto fits = [&] {
    return device.draining_bytes <= std::max<int64_t>(Headroom(requester.place), 0);
  };
  if (fits()) return absl::OkStatus();
  // What it has published may be in another tenant's kernels.
  const auto lent_bytes = [&] {
    int64_t bytes = 0;
    const std::lock_guard lock(device.mutex);
    for (const Draining& freed : device.draining) bytes += freed.lent ? freed.bytes : 0;
    return bytes;
  };
  const auto is_own_wait = [&] {
    return lent_bytes() <= std::max<int64_t>(Headroom(requester.place), 0);
  };
  for (memory::Patience patience(requester);; std::this_thread::sleep_for(kPollInterval)) {
    const bool is_last = patience.IsOver(is_own_wait);
    {
      const std::lock_guard lock(device.mutex);
      device.Prune();
    }
    if (fits()) return absl::OkStatus();
    ARRAYD_RETURN_IF_ERROR(requester.CheckWanted());
    if (is_last) return patience.GiveUp(places_.name(requester.place), bytes);
  }
}

}  // namespace arrayd::tenant
