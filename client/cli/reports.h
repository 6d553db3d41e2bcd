#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// What the commands find out. arrayd/v1/admin.proto says what the figures mean. One that is absent
// is not known to this caller or, for a limit, is not set.
namespace arrayd::cli {

struct DeviceReport {
  std::string name;
  std::string description;
  int64_t bytes_limit = 0;
  std::optional<int64_t> bytes_in_use;
  std::optional<int64_t> bytes_cached;
  std::optional<int64_t> bytes_spilled;
};

// Of one device by one tenant.
struct Use {
  std::string device;
  // Spilled ones included, as in the quota.
  int64_t bytes_held = 0;
  std::optional<int64_t> bytes_spilled;
  std::optional<int64_t> bytes_limit;
  std::chrono::nanoseconds busy{};
  // Of the time between two samples.
  std::optional<double> busy_fraction;
};

struct Quota {
  int64_t used = 0;
  std::optional<int64_t> limit;
};

struct TenantReport {
  std::string name;
  bool admin = false;
  std::optional<double> weight;
  std::map<std::string, Quota> quotas;
  std::vector<Use> devices;
};

struct StatusReport {
  std::string address;
  std::optional<std::string> version;
  // Whether it is an admin's view, or has only the caller's own tenant.
  bool admin = false;
  std::optional<std::chrono::nanoseconds> uptime;
  std::vector<DeviceReport> devices;
  std::vector<TenantReport> tenants;
};

struct SessionReport {
  uint64_t number = 0;
  std::string tenant;
  std::string client_name;
  std::optional<int> pid;
  std::chrono::nanoseconds age{};
  bool connected = false;
  int64_t resumes = 0;
  int64_t bytes_in_use = 0;
  int64_t operations = 0;
  std::optional<double> operations_per_second;
};

// What a backup or a restore did.
struct BackupReport {
  struct Name {
    std::string owner;
    std::string name;
  };

  std::vector<Name> copied;
  // Those that a restore has left as the daemon had them.
  std::vector<Name> kept;
  std::vector<std::string> problems;
};

// The outcome of one of the doctor's checks.
struct Finding {
  enum Verdict { kOk, kNote, kFailed };

  std::string check;
  Verdict verdict = kOk;
  std::string detail;
  std::string cure;
};

}  // namespace arrayd::cli
