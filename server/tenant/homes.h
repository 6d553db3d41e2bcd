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

  struct Wish {
    // The client's choice. If empty, it is the tenant's `device` key, or else the daemon's choice.
    std::string_view device;
    // Whether the daemon chooses among its GPUs, and does not just give the first place.
    bool spreads = false;
    // The bytes of the tenant's named arrays on each place, loaded or not.
    std::function<std::vector<int64_t>()> named_bytes;
  };

  explicit Homes(memory::Places& places)
      : places_(places), users_(places.size()), failed_until_(places.size()) {}

  absl::StatusOr<Home> Choose(Tenant& tenant, const Wish& wish);

 private:
  using Clock = std::chrono::steady_clock;

  absl::StatusOr<int> Find(std::string_view device) const;
  Home ChooseGpu(Tenant& tenant, const Wish& wish);
  // These need the lock.
  int BestGpu(Tenant& tenant, const Wish& wish) const;
  double LoadOf(int place) const;
  Home Settle(const Tenant& tenant, int place, bool was_chosen);

  struct Sessions {
    int all = 0;
    int chosen = 0;  // Those that the daemon has put there.
  };

  memory::Places& places_;
  std::mutex mutex_;
  // Both by place.
  std::vector<std::map<const Tenant*, Sessions>> users_;
  std::vector<Clock::time_point> failed_until_;
};

}  // namespace arrayd::tenant
