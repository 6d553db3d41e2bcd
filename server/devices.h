#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/memory/places.h"

// The only place that names the back ends.
namespace arrayd::server {

struct DeviceChoice {
  enum class Kind : uint8_t { kAuto, kCpu, kCuda };

  Kind kind = Kind::kAuto;
  int ordinal = 0;
};

absl::StatusOr<DeviceChoice> ParseDeviceChoice(const std::string& text);

// The host and its GPUs. The chosen one comes first, and is open. Logs what it chose and why; only
// kAuto falls back to the CPU. Without a `kernel_cache`, compiled kernels go to the user's cache.
// If it falls back although a driver is present, `gpu_failure` gets the reason.
absl::StatusOr<std::vector<memory::Places::Candidate>> FindDevices(
    DeviceChoice choice, int cpu_threads, const std::filesystem::path& kernel_cache,
    absl::Status& gpu_failure);

}  // namespace arrayd::server
