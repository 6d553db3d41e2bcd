#include "server/devices.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/runtime/machine.h"
#include "kernels/cuda/cuda_device.h"
#include "proto/model/error.h"

namespace arrayd::server {

namespace {

using Kind = DeviceChoice::Kind;
using Candidate = memory::Places::Candidate;

absl::StatusOr<Candidate> Host(int threads) {
  Candidate host;
  ARRAYD_ASSIGN_OR_RETURN(host.device, kernels::cpu::Open({.threads = threads}));
  host.info = host.device->info();
  host.info.memory_bytes = kernels::cpu::UsableMemoryBytes();
  return host;
}

// Where the XDG Base Directory Specification has it. Empty for a user without a home.
std::filesystem::path UsersKernelCache() {
  for (const auto& [variable, below] :
       {std::pair("XDG_CACHE_HOME", "arrayd/kernels"), {"HOME", ".cache/arrayd/kernels"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder == '/') return std::filesystem::path(folder) / below;
  }
  return {};
}

// With the changes in $ARRAYD_CUDA_TUNING, by which the benchmarks try other choices on a GPU.
absl::StatusOr<kernels::cuda::Options> TunedOptions() {
  constexpr int64_t kMiB = 1 << 20;
  kernels::cuda::Options options;
  const char* tuning = std::getenv("ARRAYD_CUDA_TUNING");
  if (tuning == nullptr) return options;
  for (const absl::string_view entry : absl::StrSplit(tuning, ',', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> setting =
        absl::StrSplit(entry, absl::MaxSplits('=', 1));
    uint32_t value = 0;
    const std::string key = absl::SimpleAtoi(setting.second, &value) ? setting.first : "";
    if (key == "poll-us") {
      options.poll_time = std::chrono::microseconds(value);
    } else if (key == "mirror-scalars") {
      options.mirror_scalars = value != 0;
    } else if (key == "pinned-ring-mib") {
      options.pinned_ring_bytes = value * kMiB;
    } else if (key == "scratch-mib") {
      options.scratch_bytes = value * kMiB;
    } else if (key == "slice-us" && value > 0) {
      options.slice_time = std::chrono::microseconds(value);
    } else if (key == "cublas") {
      options.use_cublas = value != 0;
    } else {
      return absl::InvalidArgumentError(
          fmt::format("ARRAYD_CUDA_TUNING: \"{}\" is not poll-us, mirror-scalars, pinned-ring-mib, "
                      "scratch-mib, slice-us or cublas with = and a number that suits it",
                      std::string(entry)));
    }
  }
  return options;
}

absl::StatusOr<std::unique_ptr<kernels::Device>> OpenGpu(const kernels::cuda::Options& options) {
  auto gpu = kernels::cuda::Open(options);
  if (gpu.ok()) return gpu;
  return model::InContext(fmt::format("cannot use cuda:{}", options.ordinal), gpu.status());
}

// Null for the CPU.
absl::StatusOr<std::unique_ptr<kernels::Device>> OpenChosenGpu(DeviceChoice choice,
                                                               kernels::cuda::Options options,
                                                               absl::Status& failure) {
  if (choice.kind == Kind::kCpu) return nullptr;
  options.ordinal = choice.ordinal;
  if (choice.kind == Kind::kCuda) return OpenGpu(options);
  auto gpu = kernels::cuda::Open(options);
  if (gpu.ok()) {
    spdlog::info("chose cuda:0, the first GPU");
    return gpu;
  }
  const std::string reason(gpu.status().message());
  if (absl::IsNotFound(gpu.status())) {
    spdlog::info("chose the CPU, as there is no usable GPU: {}", reason);
    return nullptr;
  }
  spdlog::warn("chose the CPU, although an NVIDIA driver is present, because CUDA failed: {}",
               reason);
  failure = gpu.status();
  return nullptr;
}

}  // namespace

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

absl::StatusOr<std::vector<Candidate>> FindDevices(DeviceChoice choice, int cpu_threads,
                                                   const std::filesystem::path& kernel_cache,
                                                   absl::Status& gpu_failure) {
  ARRAYD_ASSIGN_OR_RETURN(kernels::cuda::Options options, TunedOptions());
  options.cache_directory = kernel_cache.empty() ? UsersKernelCache() : kernel_cache;
  ARRAYD_ASSIGN_OR_RETURN(auto chosen, OpenChosenGpu(choice, options, gpu_failure));
  std::vector<Candidate> found;
  ARRAYD_ASSIGN_OR_RETURN(found.emplace_back(), Host(cpu_threads));

  const absl::StatusOr<std::vector<kernels::DeviceInfo>> gpus = kernels::cuda::List();
  if (!gpus.ok()) {
    if (chosen != nullptr) return gpus.status();
    spdlog::debug("no GPU is listed: {}", std::string(gpus.status().message()));
    return found;
  }
  for (int ordinal = 0; ordinal < std::ssize(*gpus); ++ordinal) {
    options.ordinal = ordinal;
    found.push_back({.info = (*gpus)[ordinal], .open = [options] { return OpenGpu(options); }});
  }
  if (chosen != nullptr) {
    const auto first = found.begin() + 1 + choice.ordinal;
    first->device = std::move(chosen);
    std::rotate(found.begin(), first, first + 1);
  }
  return found;
}

}  // namespace arrayd::server
