#include "server/devices.h"

#include <spdlog/spdlog.h>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cuda/cuda_device.h"
#include "proto/model/error.h"

namespace arrayd::server {

using Kind = DeviceChoice::Kind;

absl::StatusOr<DeviceChoice> ParseDeviceChoice(const std::string& text) {
  if (text == "auto") return DeviceChoice{Kind::kAuto};
  if (text == "cpu") return DeviceChoice{Kind::kCpu};
  absl::string_view rest = text;
  int ordinal = 0;
  if (absl::ConsumePrefix(&rest, "cuda:") && absl::SimpleAtoi(rest, &ordinal) && ordinal >= 0) {
    return DeviceChoice{Kind::kCuda, ordinal};
  }
  return absl::InvalidArgumentError(fmt::format("\"{}\" is not auto, cpu or cuda:N", text));
}

absl::StatusOr<std::unique_ptr<kernels::Device>> OpenDevice(
    DeviceChoice choice, int cpu_threads, const std::filesystem::path& kernel_cache) {
  if (choice.kind != Kind::kCpu) {
    auto gpu = kernels::cuda::Open({.ordinal = choice.ordinal, .cache_directory = kernel_cache});
    if (gpu.ok()) {
      if (choice.kind == Kind::kAuto) spdlog::info("chose cuda:0, the first GPU");
      return gpu;
    }
    if (choice.kind == Kind::kCuda) {
      return model::InContext(fmt::format("cannot use cuda:{}", choice.ordinal), gpu.status());
    }
    spdlog::info("chose the CPU, as there is no usable GPU: {}",
                 std::string(gpu.status().message()));
  }
  return kernels::cpu::Open({.threads = cpu_threads});
}

}  // namespace arrayd::server
