#pragma once

#include <span>

#include "server/memory/places.h"
#include "server/options.h"
#include "server/tenant/tenant.h"

namespace arrayd::server {

// Puts the settings that can change into force: the tenants' keys and the log level.
class Reloader {
 public:
  // `started_with` is what `command_line` gave at the start.
  Reloader(const Options& started_with, std::span<const char* const> command_line,
           const memory::Places& places, tenant::Tenants& tenants)
      : started_with_(started_with),
        command_line_(command_line),
        places_(places),
        tenants_(tenants) {}

  // A failure changes nothing.
  absl::Status ApplyPolicies(const TenantSettings& settings) const;

  // Reads the config file again, and logs the outcome. A bad file changes nothing.
  void Reload() const;

 private:
  absl::Status TryReload() const;

  const Options& started_with_;
  const std::span<const char* const> command_line_;
  const memory::Places& places_;
  tenant::Tenants& tenants_;
};

}  // namespace arrayd::server
