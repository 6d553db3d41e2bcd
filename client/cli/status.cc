// `status` and `health`.
#include <fmt/core.h>

#include <stdexcept>

#include "arrayd/error.h"
#include "client/cli/daemon.h"
#include "client/cli/json.h"
#include "client/cli/table.h"
#include "client/cli/text.h"

namespace arrayd::cli {
namespace {

constexpr std::string_view kNotServing = "is stopping, or has lost a device: see its log";

// What any session may ask.
StatusReport OwnStatus(const Session& session) {
  StatusReport status{.address = session.address(), .version = session.daemon_version()};
  TenantReport own{.name = session.tenant()};
  for (const Device& device : session.devices()) {
    status.devices.push_back({device.name(), device.description(), device.memory_bytes()});
    // Asking about another GPU would make the daemon open it.
    if (!device.is_host() && device != session.device()) continue;
    const auto stats = device.stats();
    DeviceReport& report = status.devices.back();
    report.bytes_in_use = stats.at("bytes_in_use");
    report.bytes_cached = stats.at("bytes_cached");
    report.bytes_spilled = stats.at("bytes_spilled_now");
    own.devices.push_back({.device = device.name(),
                           .bytes_held = stats.at("tenant_bytes_in_use"),
                           .busy = std::chrono::nanoseconds(stats.at("device_nanoseconds"))});
  }
  status.tenants.push_back(own);
  return status;
}

StatusReport FullestStatus(Daemon& daemon) {
  try {
    return daemon.Status();
  } catch (const Error& error) {
    if (error.code() != StatusCode::permission_denied) throw;
  }
  try {
    return OwnStatus(daemon.session());
  } catch (const Error& error) {
    // A tenant that has used up its sessions is no sign of a sick daemon.
    if (error.code() != StatusCode::resource_exhausted) throw;
    Complain(error);
    return {.address = model::ToString(daemon.address())};
  }
}

std::string BytesOrDash(std::optional<int64_t> bytes) { return bytes ? FormatBytes(*bytes) : "-"; }

Table DeviceTable(const StatusReport& status) {
  Table table({{"DEVICE", Table::kName},
               {"IN USE", Table::kNumber},
               {"CACHED", Table::kNumber},
               {"SPILLED", Table::kNumber},
               {"LIMIT", Table::kNumber},
               {"HARDWARE", Table::kName}});
  for (const DeviceReport& device : status.devices) {
    table.Add({device.name, BytesOrDash(device.bytes_in_use), BytesOrDash(device.bytes_cached),
               BytesOrDash(device.bytes_spilled), FormatBytes(device.bytes_limit),
               device.description});
  }
  return table;
}

Table TenantTable(const StatusReport& status) {
  std::vector<Table::Column> columns = {{"TENANT", Table::kName},
                                        {"DEVICE", Table::kName},
                                        {"HOLDS", Table::kNumber},
                                        {"BUSY FOR", Table::kNumber}};
  if (status.admin) {
    for (const char* more : {"QUOTA", "SESSIONS", "NAMES"})
      columns.push_back({more, Table::kNumber});
  }
  Table table(columns);
  for (TenantReport tenant : status.tenants) {
    for (const Use& use : tenant.devices) {
      const bool first = &use == &tenant.devices.front();
      if (!first && use.bytes_held == 0 && use.busy.count() == 0) continue;
      std::vector<Table::Cell> row = {tenant.name, use.device, FormatBytes(use.bytes_held),
                                      FormatDuration(use.busy)};
      if (status.admin) row.emplace_back(BytesOrDash(use.bytes_limit));
      if (status.admin && first) {
        row.emplace_back(std::to_string(tenant.quotas["sessions"].used));
        row.emplace_back(std::to_string(tenant.quotas["names"].used));
      }
      table.Add(row);
    }
  }
  return table;
}

}  // namespace

int ShowStatus(const Arguments& arguments) {
  Daemon daemon(arguments);
  if (!daemon.IsServing()) throw std::runtime_error(fmt::format("the daemon {}", kNotServing));
  const StatusReport status = FullestStatus(daemon);
  if (arguments.json) {
    json::PrintStatus(status);
    return kSuccess;
  }
  Print(fmt::format("arrayd{} is serving at {}{}\n",
                    status.version ? " " + Plain(*status.version) : "", Plain(status.address),
                    status.uptime ? ", up " + FormatDuration(*status.uptime) : ""));
  for (const Table& table : {DeviceTable(status), TenantTable(status)}) {
    if (table.size() == 0) continue;
    Print("\n");
    Print(table.Lines());
  }
  return kSuccess;
}

int ShowHealth(const Arguments& arguments) {
  const Daemon daemon(arguments);
  bool serving = false;
  try {
    serving = daemon.IsServing();
    if (!serving) Tell(fmt::format("arrayctl: the daemon {}\n", kNotServing));
  } catch (const Error& error) {
    Complain(error);
  }
  if (arguments.json) {
    json::PrintHealth(model::ToString(daemon.address()), serving);
  } else if (serving) {
    Print("serving\n");
  }
  return serving ? kSuccess : kFailure;
}

}  // namespace arrayd::cli
