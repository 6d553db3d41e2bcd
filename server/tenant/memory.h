#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "server/memory/places.h"
#include "server/tenant/overhead.h"
#include "server/tenant/policy.h"
#include "server/tenant/quota.h"

namespace arrayd::tenant {

// Charges one tenant for its memory: on each device, and on the host, which is both the CPU's and
// where GPUs spill. Thread-safe.
class Memory final : public memory::Owner, public Payer {
 public:
  struct Usage {
    int64_t in_use = 0;  // With what is spilled, and the old versions that it keeps. No overhead.
    int64_t spilled = 0;
  };

  // `tenant` outlives it.
  Memory(std::string_view tenant, memory::Places& places);

  // Sets the limits, at any time.
  void Apply(const Policy& policy);

  absl::StatusOr<memory::Allocation> Allocate(int64_t bytes, memory::Requester requester) override;
  void Free(memory::Allocation allocation) override;

  Standing OnHost() const override;
  int64_t SpillRoom() const override { return host_.limit() - host_.used(); }
  absl::Status CheckSpill(int64_t bytes) const override { return host_.Check(bytes); }
  bool ChargeSpill(int place, int64_t bytes) override;
  void RefundSpill(int place, int64_t bytes) override;
  void Recount(const memory::Allocation& allocation, bool spilled, int sign) override;

  // Fails if the old versions that it keeps take it beyond a quota.
  absl::Status CheckKept(int place) const;
  // The same for a tenant that keeps what publishers have let go. Without a quota, it must leave
  // the host's reserve.
  absl::Status CheckMayAttach(int place) const;

  // For memory that a device takes by itself.
  absl::Status Charge(int place, int64_t bytes);
  void Refund(int place, int64_t bytes);
  // Makes requests wait, if need be, for the work that still uses memory which is being refunded.
  void NoteDraining(const memory::Allocation& allocation, int place, int64_t bytes);

  Overhead& overhead() { return overhead_; }
  absl::Status PayOverhead(int64_t bytes) override;
  void RefundOverhead(int64_t bytes) override;
  // What it pays for that.
  int64_t overhead_bytes() const { return overhead_bytes_; }

  // The most that it could have at once on a place that is open, none of it spilled.
  int64_t Limit(int place) const;
  Usage usage(int place) const {
    const int64_t overhead = place == places_.host() ? overhead_bytes() : 0;
    return {devices_[place].quota.used() + devices_[place].kept - overhead,
            devices_[place].spilled};
  }
  int64_t host_in_use() const {
    return host_.used() + devices_[places_.host()].kept - overhead_bytes();
  }

 private:
  // Freed, but of no use to others until its work has ended.
  struct Draining {
    int64_t bytes = 0;
    memory::Fences fences;
    bool lent = false;
  };

  struct OnDevice {
    OnDevice(std::string_view tenant, std::string unit)
        : unit(std::move(unit)), quota(tenant, this->unit) {}

    void Prune();

    const std::string unit;
    Quota quota;
    std::atomic<int64_t> spilled = 0;
    std::atomic<int64_t> kept = 0;
    std::atomic<int64_t> mapped_bytes = 0;
    std::atomic<int64_t> mapped_count = 0;

    std::mutex mutex;
    std::vector<Draining> draining;
    size_t size_after_pruning = 0;
    std::atomic<int64_t> draining_bytes = 0;
  };

  absl::StatusOr<memory::Allocation> AllocateCharged(int64_t bytes, memory::Requester requester);
  absl::Status CheckMappedReserve(int place, int64_t bytes) const;
  absl::Status CheckKeptFits(int place) const;
  absl::Status TryCharge(int place, int64_t bytes);
  // What the quotas leave on a place; kUnlimited if there are none.
  int64_t Headroom(int place) const;
  absl::Status AwaitDraining(int64_t bytes, const memory::Requester& requester);

  memory::Places& places_;
  Quota host_;
  std::deque<OnDevice> devices_;
  std::atomic<int64_t> overhead_bytes_ = 0;
  Overhead overhead_;
};

}  // namespace arrayd::tenant
