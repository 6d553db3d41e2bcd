#include "server/tenant/tenant.h"

#include <utility>

namespace arrayd::tenant {

Tenant::Tenant(std::string name, Policy policy, memory::Places& places)
    : name_(std::move(name)),
      policy_(policy),
      memory_(name_, policy_, places),
      sessions_(name_, "sessions", policy.sessions),
      handles_(name_, "handles", policy.handles),
      queued_(name_, "queued operations", policy.queued),
      names_(name_, "names", policy.names),
      persisted_(name_, "persisted bytes", policy.persisted.value_or(Quota::kUnlimited)),
      activity_(places.size()) {
  for (int place = 0; place < places.size(); ++place) {
    shares_.push_back(std::make_shared<kernels::Share>(policy.weight));
  }
}

Tenant& Tenants::Get(std::string_view name) {
  const auto special = policies_.overrides.find(name);
  const Policy& policy =
      special != policies_.overrides.end() ? special->second : policies_.defaults;
  const std::lock_guard lock(mutex_);
  return tenants_.try_emplace(std::string(name), std::string(name), policy, places_).first->second;
}

std::vector<Tenant*> Tenants::All() {
  const std::lock_guard lock(mutex_);
  std::vector<Tenant*> all;
  all.reserve(tenants_.size());
  for (auto& [name, tenant] : tenants_) all.push_back(&tenant);
  return all;
}

}  // namespace arrayd::tenant
