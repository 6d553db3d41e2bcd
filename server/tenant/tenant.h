#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/share.h"
#include "server/memory/places.h"
#include "server/tenant/policy.h"
#include "server/tenant/quota.h"

namespace arrayd::tenant {

// What one tenant has and may have, over all its sessions and named arrays. Thread-safe.
class Tenant {
 public:
  Tenant(std::string name, Policy policy, memory::Places& places);

  const std::string& name() const { return name_; }
  const Policy& policy() const { return policy_; }

  // Charges the tenant, and outlives its sessions.
  memory::Allocator& memory() { return places_; }
  const std::shared_ptr<kernels::Share>& share(int place) const { return shares_[place]; }

  Quota& sessions() { return sessions_; }
  Quota& handles() { return handles_; }
  Quota& queued() { return queued_; }
  Quota& names() { return names_; }
  Quota& persisted() { return persisted_; }

 private:
  const std::string name_;
  const Policy policy_;
  memory::Places& places_;
  std::vector<std::shared_ptr<kernels::Share>> shares_;
  Quota sessions_;
  Quota handles_;
  Quota queued_;
  Quota names_;
  Quota persisted_;
};

// Every tenant that has been seen. Each lives as long as this does. Thread-safe.
class Tenants {
 public:
  Tenants(Policies policies, memory::Places& places)
      : policies_(std::move(policies)), places_(places) {}

  Tenant& Get(std::string_view name);
  // By name.
  std::vector<Tenant*> All();

 private:
  const Policies policies_;
  memory::Places& places_;
  std::mutex mutex_;
  std::map<std::string, Tenant, std::less<>> tenants_;
};

}  // namespace arrayd::tenant
