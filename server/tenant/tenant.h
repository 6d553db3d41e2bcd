#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/share.h"
#include "server/memory/places.h"
#include "server/tenant/activity.h"
#include "server/tenant/launches.h"
#include "server/tenant/memory.h"
#include "server/tenant/policy.h"
#include "server/tenant/quota.h"

namespace arrayd::tenant {

// What one tenant has and may have, over all its sessions and named arrays. Thread-safe.
class Tenant {
 public:
  Tenant(std::string name, const Policy& policy, memory::Places& places);

  const std::string& name() const { return name_; }
  Policy policy() const;
  // What it holds beyond a new limit stays, and it gets no more.
  void Apply(const Policy& policy);
  // Comes before any operation on names.
  absl::Status CheckUsesNames() const;

  // Charges the tenant, and outlives its sessions.
  Memory& memory() { return memory_; }
  const std::shared_ptr<kernels::Share>& share(int place) const { return shares_[place]; }
  const std::vector<std::shared_ptr<kernels::Share>>& shares() const { return shares_; }

  Quota& sessions() { return sessions_; }
  Quota& handles() { return handles_; }
  // Pending values, and the kernels that launches() counts.
  Quota& queued() {
    launches_.Retire();
    return queued_;
  }
  Launches& launches() { return launches_; }
  Quota& names() { return names_; }
  Quota& persisted() { return persisted_; }
  Activity& activity() { return activity_; }

 private:
  const std::string name_;
  mutable std::mutex mutex_;
  Policy policy_;
  Memory memory_;
  std::vector<std::shared_ptr<kernels::Share>> shares_;
  Quota sessions_{name_, "sessions", memory_, Overhead::kSession};
  Quota handles_{name_, "handles", memory_, Overhead::kHandle};
  Quota queued_{name_, "queued operations", memory_, Overhead::kQueued};
  Quota names_{name_, "names", memory_, Overhead::kName};
  Quota persisted_{name_, "persisted bytes"};
  Activity activity_;
  Launches launches_{queued_};
};

// Every tenant that has been seen. Each lives as long as this does. Thread-safe.
class Tenants {
 public:
  Tenants(Policies policies, memory::Places& places)
      : policies_(std::move(policies)), places_(places) {}

  Tenant& Get(std::string_view name);
  // By name.
  std::vector<Tenant*> All();
  // To those that it has seen, and to later ones.
  void Apply(Policies policies);

 private:
  const Policy& PolicyOf(std::string_view name) const;

  Policies policies_;
  memory::Places& places_;
  std::mutex mutex_;
  std::map<std::string, Tenant, std::less<>> tenants_;
};

}  // namespace arrayd::tenant
