#include "kernels/cuda/probe.h"

#include <fmt/core.h>

#include <string>

#include "kernels/cuda/compiler/compiler.h"
#include "kernels/cuda/runtime/driver.h"

namespace arrayd::kernels::cuda {

void Probe(std::FILE* output) {
  const auto say = [output](const char* state, const std::string& text) {
    fmt::print(output, "{} {}\n", state, text);
    std::fflush(output);
  };
  const absl::StatusOr<Driver> driver = LoadDriver();
  if (!driver.ok()) {
    return say(absl::IsNotFound(driver.status()) ? "absent" : "failed",
               std::string(driver.status().message()));
  }
  int count = 0;
  CUdevice first = 0;
  if (driver->DeviceGetCount(&count) != CUDA_SUCCESS ||
      driver->DeviceGet(&first, 0) != CUDA_SUCCESS) {
    return say("failed", "the NVIDIA driver lists no GPU; check that nvidia-smi does");
  }
  say("ok", fmt::format("runs CUDA {}, with {} GPU{}", driver->major_version, count,
                        count == 1 ? "" : "s"));

  int major = 0;
  int minor = 0;
  driver->DeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, first);
  driver->DeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, first);
  const absl::StatusOr<Compiler> nvrtc = Compiler::Load(driver->major_version, 10 * major + minor);
  const absl::Status status =
      nvrtc.ok() ? nvrtc->Compile("__global__ void nothing() {}").status() : nvrtc.status();
  if (!status.ok()) return say("failed", std::string(status.message()));
  say("ok", nvrtc->description() + " compiles a kernel");
}

}  // namespace arrayd::kernels::cuda
