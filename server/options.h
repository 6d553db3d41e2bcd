#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "proto/model/address.h"
#include "server/devices.h"

namespace arrayd::server {

struct Options {
  std::vector<model::Address> listen;
  DeviceChoice device;
  std::filesystem::path state_directory;
  std::optional<int64_t> device_memory;
  int threads = 0;
  std::chrono::milliseconds idle_delay{5};
  std::chrono::seconds session_timeout{60};
  std::string log_level = "info";
  int exit_with_fd = -1;
};

// The options, or the status to exit with once help or an error has been printed.
std::variant<Options, int> ParseOptions(int argc, const char* const* argv);

}  // namespace arrayd::server
