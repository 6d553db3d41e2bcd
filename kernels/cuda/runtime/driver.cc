#include "kernels/cuda/runtime/driver.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

// Kernels take more than 4 KiB of parameters.
constexpr int kOldestVersion = 12010;
constexpr char kLibrary[] = "libcuda.so.1";

absl::Status Unusable(std::string_view message) {
  return model::Error(model::ErrorKind::kDevice, message);
}

absl::Status Absent(std::string_view message) {
  return model::Error(model::ErrorKind::kDevice, absl::StatusCode::kNotFound, message);
}

// dlopen says only in words whether a library is missing or broken.
bool IsInstalled() {
  if (access("/dev/nvidiactl", F_OK) == 0) return true;
  void* program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo sizes{};
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &sizes) != 0) return false;
  std::vector<Dl_serinfo> search(sizes.dls_size / sizeof(Dl_serinfo) + 1, sizes);
  if (dlinfo(program, RTLD_DI_SERINFO, search.data()) != 0) return false;
  const Dl_serpath* first = search.front().dls_serpath;
  return std::ranges::any_of(std::span(first, sizes.dls_cnt), [](const Dl_serpath& folder) {
    return access(fmt::format("{}/{}", folder.dls_name, kLibrary).c_str(), F_OK) == 0;
  });
}

absl::Status TooOld(std::string_view missing) {
  return Unusable(fmt::format(
      "the NVIDIA driver is too old, for it lacks {}: install version 530 or newer", missing));
}

}  // namespace

std::string Driver::Describe(CUresult result) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (GetErrorName(result, &name) != CUDA_SUCCESS ||
      GetErrorString(result, &meaning) != CUDA_SUCCESS) {
    return fmt::format("CUDA error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({}): {}", name, static_cast<int>(result), meaning);
}

absl::StatusOr<Driver> LoadDriver() {
  // Never closed: the driver's own threads run its code until the process ends.
  void* library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    const std::string reason = dlerror();
    if (IsInstalled()) {
      return Unusable(
          fmt::format("the NVIDIA driver does not load ({}): install it again", reason));
    }
    return Absent(fmt::format(
        "no NVIDIA driver was found ({}): install one, or give this container a GPU", reason));
  }
  const auto find =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(library, "cuGetProcAddress_v2"));
  if (find == nullptr) return TooOld("cuGetProcAddress_v2");

  Driver driver;
  const auto load = [&](const char* name, int version, auto& function) {
    void* address = nullptr;
    // An unknown name is a success that yields null.
    if (find(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr) != CUDA_SUCCESS) {
      address = nullptr;
    }
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(address);
    return address != nullptr;
  };
#define ARRAYD_LOAD_FUNCTION(name, version) \
  if (!load("cu" #name, version, driver.name)) return TooOld("cu" #name);
  ARRAYD_DRIVER_FUNCTIONS(ARRAYD_LOAD_FUNCTION)
#undef ARRAYD_LOAD_FUNCTION

  int version = 0;
  CUresult result = driver.Init(0);
  if (result == CUDA_SUCCESS) result = driver.DriverGetVersion(&version);
  if (result != CUDA_SUCCESS) {
    const std::string message =
        fmt::format("the NVIDIA driver did not start: {}; check that nvidia-smi lists a GPU",
                    driver.Describe(result));
    // A driver also finds no GPU when its kernel module is not loaded, which is a failure.
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    const bool all_hidden = visible != nullptr && !absl::ascii_isalnum(*visible);
    return result == CUDA_ERROR_NO_DEVICE && all_hidden ? Absent(message) : Unusable(message);
  }
  if (version < kOldestVersion) return TooOld("CUDA 12.1");
  driver.major_version = version / 1000;
  return driver;
}

}  // namespace arrayd::kernels::cuda
