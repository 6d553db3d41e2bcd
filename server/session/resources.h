#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <vector>

#include "kernels/device.h"
#include "server/memory/places.h"
#include "server/store/catalog.h"
#include "server/tenant/homes.h"
#include "server/tenant/tenant.h"

namespace arrayd::session {

// What all sessions share.
struct Resources {
  memory::Places& places;
  tenant::Tenants& tenants;
  // How long a session must be silent before pending work starts unasked.
  std::chrono::milliseconds idle_delay;
  // How long a client may be silent when something is waiting for it.
  std::chrono::seconds timeout;
  // How long a resumable session outlives its call.
  std::chrono::milliseconds grace{};
  // For tests: whether a session may have its own allocations fail. See docs/testing.md.
  bool injects_faults = false;
  // For tests: whether even the smallest operations go through the planner.
  bool plans_everything = false;
  // Whether the daemon chooses each tenant's GPU. If not, the first place is everyone's default.
  bool spreads_tenants = false;
  std::atomic<int64_t> sessions = 0;
  std::atomic<uint64_t> last_session_number = 0;
  store::Catalog catalog{tenants, places};
  tenant::Homes homes{places};

  // In Welcome's order, each with the memory that the daemon may use.
  std::vector<kernels::DeviceInfo> Describe() const { return places.Describe(); }
  // The fault of any device that is open.
  absl::Status Health() const { return places.Health(); }
};

}  // namespace arrayd::session
