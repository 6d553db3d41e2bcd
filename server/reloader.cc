#include "server/reloader.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "proto/model/error.h"
#include "proto/model/quote.h"
#include "server/logging.h"

namespace arrayd::server {

absl::Status Reloader::ApplyPolicies(const TenantSettings& settings) const {
  const std::vector<kernels::DeviceInfo> devices = places_.Describe();
  ARRAYD_ASSIGN_OR_RETURN(tenant::Policies policies,
                          ToPolicies(settings, devices.front().memory_bytes));
  const auto check = [&](const std::string& key, const std::string& device) {
    if (device.empty() || std::ranges::count(devices, device, &kernels::DeviceInfo::name) > 0) {
      return absl::OkStatus();
    }
    return absl::NotFoundError(fmt::format("{}: this daemon has no {}", key, device));
  };
  ARRAYD_RETURN_IF_ERROR(check("--tenant-device", policies.defaults.device));
  for (const auto& [name, policy] : policies.overrides) {
    ARRAYD_RETURN_IF_ERROR(
        check(fmt::format("[tenant.{}] device", model::Quote(name)), policy.device));
  }
  tenants_.Apply(std::move(policies));
  return absl::OkStatus();
}

void Reloader::Reload() const {
  if (started_with_.config_file.empty()) return;
  if (const absl::Status status = TryReload(); !status.ok()) {
    spdlog::error("keeping the old settings: {}", std::string(status.message()));
  }
}

absl::Status Reloader::TryReload() const {
  // A pipe would now be empty, and so lift every quota.
  if (std::error_code error; std::filesystem::is_other(started_with_.config_file, error)) {
    return absl::FailedPreconditionError(started_with_.config_file + " can be read only once");
  }
  ARRAYD_ASSIGN_OR_RETURN(
      Options options, ParseOptions(static_cast<int>(command_line_.size()), command_line_.data()));
  options.tenants.anonymous_uses_names = started_with_.tenants.anonymous_uses_names;
  ARRAYD_RETURN_IF_ERROR(ApplyPolicies(options.tenants));
  SetLogLevel(options.log_level);
  spdlog::info("reloaded the settings");

  std::vector<std::string> waiting;
  for (const auto& [key, text] : options.fixed) {
    if (text != started_with_.fixed.at(key)) waiting.push_back(key);
  }
  if (!waiting.empty()) {
    spdlog::warn("these settings have changed, and need a restart: {}", fmt::join(waiting, ", "));
  }
  return absl::OkStatus();
}

}  // namespace arrayd::server
