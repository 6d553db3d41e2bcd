#include "client/cli/json.h"

#include <array>

#include <nlohmann/json.hpp>

#include "client/cli/terminal.h"

namespace arrayd::cli::json {
namespace {

using Json = nlohmann::ordered_json;

void Emit(const Json& document) {
  Print(document.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n');
}

template <class T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

double Seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

template <class T>
Json List(const std::vector<T>& items, Json (*describe)(const T&)) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(describe(item));
  return list;
}

Json OfDevice(const DeviceReport& device) {
  return {{"name", device.name},
          {"description", device.description},
          {"bytes_limit", device.bytes_limit},
          {"bytes_in_use", OrNull(device.bytes_in_use)},
          {"bytes_cached", OrNull(device.bytes_cached)},
          {"bytes_spilled", OrNull(device.bytes_spilled)}};
}

Json OfUse(const Use& use) {
  Json object = {{"name", use.device},
                 {"bytes_held", use.bytes_held},
                 {"bytes_spilled", OrNull(use.bytes_spilled)},
                 {"bytes_limit", OrNull(use.bytes_limit)},
                 {"busy_seconds", Seconds(use.busy)}};
  if (use.busy_fraction) object["busy_fraction"] = *use.busy_fraction;
  return object;
}

Json OfTenant(const TenantReport& tenant) {
  Json quotas = Json::object();
  for (const auto& [key, quota] : tenant.quotas) {
    quotas[key] = {{"used", quota.used}, {"limit", OrNull(quota.limit)}};
  }
  return {{"name", tenant.name},
          {"admin", tenant.admin},
          {"weight", OrNull(tenant.weight)},
          {"quotas", quotas},
          {"devices", List(tenant.devices, OfUse)}};
}

Json OfStatus(const StatusReport& status) {
  return {{"address", status.address},
          {"version", OrNull(status.version)},
          {"admin", status.admin},
          {"uptime_seconds", status.uptime ? Json(Seconds(*status.uptime)) : Json()},
          {"devices", List(status.devices, OfDevice)},
          {"tenants", List(status.tenants, OfTenant)}};
}

Json OfSession(const SessionReport& session) {
  Json object = {{"number", session.number},
                 {"tenant", session.tenant},
                 {"client_name", session.client_name},
                 {"pid", OrNull(session.pid)},
                 {"age_seconds", Seconds(session.age)},
                 {"connected", session.connected},
                 {"resumes", session.resumes},
                 {"bytes_in_use", session.bytes_in_use},
                 {"operations", session.operations}};
  if (const auto& rate = session.operations_per_second) object["operations_per_second"] = *rate;
  return object;
}

Json OfElements(const NamedArray& array) {
  return {{"name", array.name},
          {"owner", array.owner},
          {"dtype", dtype_name(array.dtype)},
          {"shape", static_cast<const std::vector<int64_t>&>(array.shape)},
          {"bytes", array.nbytes}};
}

Json OfArray(const NamedArray& array) {
  Json object = OfElements(array);
  object.update({{"device", array.device},
                 {"writable", array.writable},
                 {"persisted", array.persisted},
                 {"unsaved", array.unsaved},
                 {"readers", array.readers},
                 {"writers", array.writers}});
  return object;
}

Json OfFinding(const Finding& finding) {
  constexpr std::array kVerdicts = {"ok", "note", "failed"};
  return {{"check", finding.check},
          {"verdict", kVerdicts[finding.verdict]},
          {"detail", finding.detail},
          {"cure", finding.cure.empty() ? Json() : Json(finding.cure)}};
}

}  // namespace

void PrintStatus(const StatusReport& status) { Emit(OfStatus(status)); }

void PrintHealth(const std::string& address, bool serving) {
  Emit({{"address", address}, {"serving", serving}});
}

void PrintTop(const StatusReport& status, const std::vector<SessionReport>& sessions) {
  Json object = OfStatus(status);
  object["sessions"] = List(sessions, OfSession);
  Emit(object);
}

void PrintSessions(const std::vector<SessionReport>& sessions) { Emit(List(sessions, OfSession)); }

void PrintKilled(const std::vector<uint64_t>& numbers) {
  Emit(Json::object({{"killed", numbers}}));
}

void PrintArrays(const std::vector<NamedArray>& arrays) { Emit(List(arrays, OfArray)); }

void PrintTransfer(const NamedArray& array, const std::string& file) {
  Json object = OfElements(array);
  object["file"] = file;
  Emit(object);
}

void PrintRemoved(const std::vector<std::string>& names) {
  Emit(Json::object({{"removed", names}}));
}

void PrintBackup(const BackupReport& report) {
  const auto describe = +[](const BackupReport::Name& array) {
    return Json{{"owner", array.owner}, {"name", array.name}};
  };
  Emit({{"copied", List(report.copied, describe)},
        {"kept", List(report.kept, describe)},
        {"problems", report.problems}});
}

void PrintToken(const std::string& tenant, const std::string& entry,
                const std::optional<std::string>& secret) {
  Emit({{"tenant", tenant}, {"entry", entry}, {"token", OrNull(secret)}});
}

void PrintFindings(bool ok, const std::vector<Finding>& findings) {
  Emit({{"ok", ok}, {"checks", List(findings, OfFinding)}});
}

}  // namespace arrayd::cli::json
