#include "server/tenant/tenant.h"

#include <utility>

#include "proto/model/error.h"

namespace arrayd::tenant {

Tenant::Tenant(std::string name, const Policy& policy, memory::Places& places)
    : name_(std::move(name)), memory_(name_, places), activity_(places.size()) {
  for (int place = 0; place < places.size(); ++place) {
    shares_.push_back(std::make_shared<kernels::Share>(policy.weight));
  }
  Apply(policy);
}

Policy Tenant::policy() const {
  const std::lock_guard lock(mutex_);
  return policy_;
}

void Tenant::Apply(const Policy& policy) {
  const std::lock_guard lock(mutex_);
  policy_ = policy;
  memory_.Apply(policy);
  for (const auto& share : shares_) share->set_weight(policy.weight);
  sessions_.set_limit(policy.sessions);
  handles_.set_limit(policy.handles);
  queued_.set_limit(policy.queued);
  names_.set_limit(policy.names);
  persisted_.set_limit(policy.persisted.value_or(Quota::kUnlimited));
}

absl::Status Tenant::CheckUsesNames() const {
  if (policy().uses_names) return absl::OkStatus();
  return model::Error(
      model::ErrorKind::kPermission,
      "anonymous callers may not use named arrays: connect with a token, or through "
      "the daemon's Unix socket with the side socket beside it, or start the daemon "
      "with --anonymous=true");
}

const Policy& Tenants::PolicyOf(std::string_view name) const {
  const auto special = policies_.overrides.find(name);
  return special != policies_.overrides.end() ? special->second : policies_.defaults;
}

Tenant& Tenants::Get(std::string_view name) {
  const std::lock_guard lock(mutex_);
  return tenants_.try_emplace(std::string(name), std::string(name), PolicyOf(name), places_)
      .first->second;
}

void Tenants::Apply(Policies policies) {
  const std::lock_guard lock(mutex_);
  policies_ = std::move(policies);
  for (auto& [name, tenant] : tenants_) tenant.Apply(PolicyOf(name));
}

std::vector<Tenant*> Tenants::All() {
  const std::lock_guard lock(mutex_);
  std::vector<Tenant*> all;
  all.reserve(tenants_.size());
  for (auto& [name, tenant] : tenants_) all.push_back(&tenant);
  return all;
}

}  // namespace arrayd::tenant
