#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/device.h"

// The only place that names the back ends.
namespace arrayd::server {

struct DeviceChoice {
  enum class Kind : uint8_t { kAuto, kCpu, kCuda };

  Kind kind = Kind::kAuto;
  int ordinal = 0;
};

absl::StatusOr<DeviceChoice> ParseDeviceChoice(const std::string& text);

// Logs what it chose and why. Only kAuto falls back to the CPU.
absl::StatusOr<std::unique_ptr<kernels::Device>> OpenDevice(
    DeviceChoice choice, int cpu_threads, const std::filesystem::path& kernel_cache);

}  // namespace arrayd::server
