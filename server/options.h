#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/model/address.h"
#include "server/auth/authenticator.h"
#include "server/auth/certificates.h"
#include "server/devices.h"
#include "server/tenant_settings.h"
#include "server/transport/socket_access.h"

namespace arrayd::server {

struct Options {
  // If the command line asks for help or the version: what to print. Nothing else is set then.
  std::string information;
  // Whether only to check the settings.
  bool check = false;
  std::string config_file;
  // By key, the text of each setting that a running daemon cannot change.
  std::map<std::string, std::string> fixed;

  std::vector<model::Address> listen;
  DeviceChoice device;
  std::filesystem::path state_directory;
  // For model::ParseSize, once the device is known.
  std::optional<std::string> device_memory;
  TenantSettings tenants;
  auth::Rules rules;
  std::optional<auth::TlsFiles> tls;
  transport::SocketAccess socket_access;
  int max_connections = 4096;
  int threads = 0;
  std::chrono::milliseconds idle_delay{5};
  std::chrono::seconds session_timeout{60};
  std::chrono::milliseconds session_grace{30'000};
  std::chrono::milliseconds drain_timeout{5'000};
  std::string log_level = "info";
  std::string log_format = "text";
  std::optional<model::Address> metrics_listen;
  int exit_with_fd = -1;
};

// Reads the command line, and the config file that it names.
absl::StatusOr<Options> ParseOptions(int argc, const char* const* argv);

}  // namespace arrayd::server
