#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/tenant/policy.h"

namespace arrayd::server {

// What the options say of tenants, still as text: a share such as 50% means a size only once the
// device is known.
struct TenantSettings {
  using Values = std::map<std::string, std::string>;

  Values defaults;
  std::map<std::string, Values> sections;
  bool anonymous_uses_names = false;
};

struct TenantKey {
  const char* name;
  const char* type;
  const char* meaning;
};

// Each is a key of a tenant's section and, after "tenant-", the option for its default.
std::span<const TenantKey> TenantKeys();
bool IsTenantKey(std::string_view key);

// A failure names the key. Whether there is one does not depend on `device_bytes`.
absl::StatusOr<tenant::Policies> ToPolicies(const TenantSettings& settings, int64_t device_bytes);

}  // namespace arrayd::server
