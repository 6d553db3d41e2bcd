#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "server/tenant/tenant.h"

namespace arrayd::tenant {

// Chooses each session's default device. Thread-safe.
class Homes {
 public:
  // A session's default place, which is open. The tenant counts as a user of it while this lives.
  using Home = std::shared_ptr<const int>;

  // The named arrays on one place, loaded or not.
  struct NamedBytes {
    int64_t own = 0;
    int64_t everyones = 0;
  };

  struct Wish {
    // The client's choice. If empty, it is the tenant's `device` key, or else the daemon's choice.
    std::string_view device;
    // Whether the daemon chooses among its GPUs, and does not just give the first place.
    bool spreads = false;
    // By place.
    std::function<std::vector<NamedBytes>()> named_bytes;
  };

  explicit Homes(memory::Places& places)
      : places_(places), users_(places.size()), failures_(places.size()) {}

  absl::StatusOr<Home> Choose(Tenant& tenant, const Wish& wish);
  // Why it has passed over a GPU that is still not open.
  absl::Status Failure() const;

 private:
  using Clock = std::chrono::steady_clock;

  absl::StatusOr<int> Find(std::string_view device) const;
  Home ChooseGpu(Tenant& tenant, const Wish& wish);
  // These need the lock.
  int BestGpu(Tenant& tenant, const Wish& wish) const;
  double LoadOf(int place, int64_t named_bytes) const;
  Home Settle(const Tenant& tenant, int place, bool was_chosen);

  struct Sessions {
    int all = 0;
    int chosen = 0;  // Those that the daemon has put there.
  };

  struct Setback {
    absl::Status cause;
    Clock::time_point rests_until;
  };

  memory::Places& places_;
  mutable std::mutex mutex_;
  // Both by place.
  std::vector<std::map<const Tenant*, Sessions>> users_;
  std::vector<Setback> failures_;
};

}  // namespace arrayd::tenant
