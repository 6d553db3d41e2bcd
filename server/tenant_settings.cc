#include "server/tenant_settings.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "proto/model/error.h"
#include "proto/model/quote.h"
#include "proto/model/size.h"
#include "proto/token/token.h"
#include "server/auth/authenticator.h"
#include "server/devices.h"

namespace arrayd::server {
namespace {

constexpr double kMinWeight = 0.001;
constexpr double kMaxWeight = 1000;

constexpr auto kKeys = std::to_array<TenantKey>({
    {"memory", "SIZE", "The most that a tenant may hold on each device, such as 2GiB or 25%"},
    {"host-memory", "SIZE", "The most of the host's memory that a tenant may hold"},
    {"persisted", "SIZE", "The most that a tenant may keep in the state folder"},
    {"sessions", "N", "The most sessions that a tenant may have open"},
    {"handles", "N", "The most arrays, streams, events and pools that a tenant may hold"},
    {"queued", "N", "The most operations that a tenant may have waiting"},
    {"names", "N", "The most arrays that a tenant may have published"},
    {"kernel-steps", "N", "The most steps that one element of a user's kernel may take"},
    {"weight", "NUMBER", "A tenant's share of a busy device, relative to the others'"},
    {"device", "NAME", "Where a tenant's new arrays lie: auto, cpu or cuda:N"},
});

absl::Status Expected(std::string_view what, const std::string& text) {
  return absl::InvalidArgumentError(fmt::format("{} is not {}", model::Quote(text), what));
}

absl::Status SetSize(const std::string& text, std::optional<int64_t> whole,
                     std::optional<int64_t>& size) {
  if (text == "unlimited") {
    size.reset();
    return absl::OkStatus();
  }
  ARRAYD_ASSIGN_OR_RETURN(size, model::ParseSize(text, whole));
  return absl::OkStatus();
}

absl::Status SetCount(const std::string& text, int64_t& count) {
  if (absl::SimpleAtoi(text, &count) && count >= 0) return absl::OkStatus();
  return Expected("a whole number from 0 up", text);
}

absl::Status SetSwitch(const std::string& text, bool& on) {
  return absl::SimpleAtob(text, &on) ? absl::OkStatus() : Expected("true or false", text);
}

absl::Status SetDevice(const std::string& text, std::string& device) {
  ARRAYD_ASSIGN_OR_RETURN(const DeviceChoice choice, ParseDeviceChoice(text));
  device = choice.kind == DeviceChoice::Kind::kAuto  ? ""
           : choice.kind == DeviceChoice::Kind::kCpu ? "cpu"
                                                     : fmt::format("cuda:{}", choice.ordinal);
  return absl::OkStatus();
}

absl::Status Set(const std::string& key, const std::string& text, int64_t device_bytes,
                 tenant::Policy& policy) {
  if (key == "memory") return SetSize(text, device_bytes, policy.device_memory);
  if (key == "host-memory") {
    return SetSize(text, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), policy.host_memory);
  }
  if (key == "persisted") return SetSize(text, std::nullopt, policy.persisted);
  if (key == "sessions") return SetCount(text, policy.sessions);
  if (key == "handles") return SetCount(text, policy.handles);
  if (key == "queued") return SetCount(text, policy.queued);
  if (key == "names") return SetCount(text, policy.names);
  if (key == "kernel-steps") return SetCount(text, policy.kernel_steps);
  if (key == "weight") {
    const bool good = absl::SimpleAtod(text, &policy.weight) && policy.weight >= kMinWeight &&
                      policy.weight <= kMaxWeight;
    if (good) return absl::OkStatus();
    return Expected(fmt::format("a number from {} to {}", kMinWeight, kMaxWeight), text);
  }
  if (key == "device") return SetDevice(text, policy.device);
  if (key == "admin") return SetSwitch(text, policy.admin);
  if (key == "backup") return SetSwitch(text, policy.backup);
  std::string known;
  for (const TenantKey& each : kKeys) known += fmt::format("{}, ", each.name);
  return absl::InvalidArgumentError(
      fmt::format("unknown key; there are {}admin and backup", known));
}

// A section that nobody can match would silently leave its tenant with the defaults.
absl::Status CheckTenantName(const std::string& name) {
  if (name.starts_with(auth::kUidPrefix)) {
    uid_t uid = 0;
    const bool good = absl::SimpleAtoi(name.substr(auth::kUidPrefix.size()), &uid) &&
                      auth::TenantOfUid(uid) == name;
    return good ? absl::OkStatus() : absl::InvalidArgumentError("a user's number must follow uid:");
  }
  if (name.starts_with(auth::kCertificatePrefix)) {
    if (name.find('=') != std::string::npos) return absl::OkStatus();
    return absl::InvalidArgumentError("a whole subject must follow cert:, as in cert:CN=alice");
  }
  return name == auth::kAnonymous ? absl::OkStatus() : token::CheckName(name);
}

}  // namespace

std::span<const TenantKey> TenantKeys() { return kKeys; }

bool IsTenantKey(std::string_view key) {
  return std::ranges::any_of(kKeys, [key](const TenantKey& each) { return key == each.name; });
}

absl::StatusOr<tenant::Policies> ToPolicies(const TenantSettings& settings, int64_t device_bytes) {
  tenant::Policies policies;
  for (const auto& [key, text] : settings.defaults) {
    ARRAYD_RETURN_IF_ERROR(
        model::InContext("--tenant-" + key, Set(key, text, device_bytes, policies.defaults)));
  }
  // These two could do as they please with the daemon anyway.
  for (const uid_t uid : {uid_t{0}, geteuid()}) {
    tenant::Policy& policy = policies.overrides[auth::TenantOfUid(uid)] = policies.defaults;
    policy.admin = policy.backup = true;
  }
  (policies.overrides[std::string(auth::kAnonymous)] = policies.defaults).uses_names =
      settings.anonymous_uses_names;
  for (const auto& [name, values] : settings.sections) {
    const std::string section = fmt::format("[tenant.{}]", model::Quote(name));
    ARRAYD_RETURN_IF_ERROR(model::InContext(section, CheckTenantName(name)));
    tenant::Policy& policy = policies.overrides.try_emplace(name, policies.defaults).first->second;
    for (const auto& [key, text] : values) {
      ARRAYD_RETURN_IF_ERROR(model::InContext(fmt::format("{} {}", section, key),
                                              Set(key, text, device_bytes, policy)));
    }
    if (name == auth::kAnonymous && policy.admin) {
      return absl::InvalidArgumentError(section + " admin: an admin must prove who it is");
    }
  }
  return policies;
}

}  // namespace arrayd::server
