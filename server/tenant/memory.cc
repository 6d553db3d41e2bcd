#include "server/tenant/memory.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "proto/model/error.h"

namespace arrayd::tenant {
namespace {

constexpr std::chrono::microseconds kPollInterval{500};

}  // namespace

Memory::Memory(std::string_view tenant, memory::Places& places)
    : places_(places), host_(tenant, "bytes of host memory") {
  for (int place = 0; place < places.size(); ++place) {
    devices_.emplace_back(tenant, "bytes of memory on " + places.name(place));
  }
}

void Memory::Apply(const Policy& policy) {
  host_.set_limit(policy.host_memory.value_or(Quota::kUnlimited));
  for (OnDevice& device : devices_) {
    device.quota.set_limit(policy.device_memory.value_or(Quota::kUnlimited));
  }
}

absl::StatusOr<memory::Allocation> Memory::Allocate(int64_t bytes, memory::Requester requester) {
  const int place = requester.place;
  requester.owner = this;
  // Without a quota, it is for the device to refuse a size that no count could hold.
  if (Headroom(place) == Quota::kUnlimited && bytes > places_.pool(place).limit()) {
    return places_.Allocate(bytes, requester);
  }
  ARRAYD_RETURN_IF_ERROR(Charge(place, bytes));
  absl::StatusOr<memory::Allocation> allocation = [&]() -> absl::StatusOr<memory::Allocation> {
    ARRAYD_RETURN_IF_ERROR(AwaitDraining(requester));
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
  if (absl::Status status = Charge(place, allocation->bytes); !status.ok()) {
    places_.Free(*std::move(allocation));
    return status;
  }
  return allocation;
}

void Memory::Free(memory::Allocation allocation) {
  const int place = allocation.place;
  if (Headroom(place) != Quota::kUnlimited && !memory::HaveEnded(allocation.fences)) {
    constexpr size_t kSlack = 16;
    OnDevice& device = devices_[place];
    const std::lock_guard lock(device.mutex);
    if (device.draining.size() >= 2 * device.size_after_pruning + kSlack) device.Prune();
    device.draining.push_back({allocation.requested, allocation.fences});
    device.draining_bytes += allocation.requested;
  }
  Recount(allocation, /*spilled=*/false, -1);
  allocation.kept = false;
  places_.Free(std::move(allocation));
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
  if (spilled) RefundSpill(allocation.place, -bytes);
  if (allocation.kept) {
    devices_[allocation.place].kept += bytes;
  } else {
    Refund(allocation.place, -bytes);
  }
}

absl::Status Memory::CheckKept(int place) const {
  const OnDevice& device = devices_[place];
  if (device.kept <= Headroom(place)) return absl::OkStatus();
  absl::Status status = device.quota.Check(device.kept);
  if (place == places_.host()) status.Update(host_.Check(device.kept));
  return model::InContext(
      "results still to be computed or fetched keep old versions of named arrays", status);
}

int64_t Memory::Limit(int place) const {
  return std::min({places_.pool(place).limit(), devices_[place].quota.limit(),
                   place == places_.host() ? host_.limit() : Quota::kUnlimited});
}

// The copies that its sessions keep are no reason to refuse it.
absl::Status Memory::Charge(int place, int64_t bytes) {
  while (true) {
    absl::Status status = TryCharge(place, bytes);
    if (status.ok() || !places_.spares().FreeOne(place, this)) return status;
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
absl::Status Memory::AwaitDraining(const memory::Requester& requester) {
  OnDevice& device = devices_[requester.place];
  const auto fits = [&] { return device.draining_bytes <= Headroom(requester.place); };
  while (!fits()) {
    {
      const std::lock_guard lock(device.mutex);
      device.Prune();
    }
    if (fits()) break;
    ARRAYD_RETURN_IF_ERROR(requester.CheckWanted());
    std::this_thread::sleep_for(kPollInterval);
  }
  return absl::OkStatus();
}

}  // namespace arrayd::tenant
