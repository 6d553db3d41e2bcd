#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace arrayd::tenant {

// What one tenant may take, over all its sessions. An absent limit leaves only the daemon's own.
struct Policy {
  // Bytes of arrays on each device, spilled ones included.
  std::optional<int64_t> device_memory;
  // Bytes of the host's memory: arrays on the CPU, and those spilled there.
  std::optional<int64_t> host_memory;
  std::optional<int64_t> persisted;
  int64_t sessions = 1024;
  int64_t handles = 4 << 20;
  // Operations that have been taken in and not yet computed.
  int64_t queued = 4 << 20;
  int64_t names = 65536;
  // For one element of a user's kernel.
  int64_t kernel_steps = 50'000'000;
  // Its share of a busy device's time, relative to the other tenants'.
  double weight = 1;
  bool admin = false;
  // Whether, as an admin, it may also back up and restore every tenant's persisted arrays.
  bool backup = false;
  // Whether it may publish, attach and list named arrays.
  bool uses_names = true;
  // The default device of its sessions. If empty, the daemon picks one.
  std::string device = {};
};

struct Policies {
  Policy defaults;
  std::map<std::string, Policy, std::less<>> overrides;
};

}  // namespace arrayd::tenant
