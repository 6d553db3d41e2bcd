#include "kernels/cuda/toolkit.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

namespace arrayd::kernels::cuda {

void* OpenToolkitLibrary(std::string_view name, int driver_major) {
  constexpr int kOldestMajor = 12;
  std::vector<std::filesystem::path> folders = {""};
  for (const char* root : {static_cast<const char*>(std::getenv("CUDA_HOME")), "/usr/local/cuda"}) {
    if (root == nullptr || *root == '\0') continue;
    folders.push_back(std::filesystem::path(root) / "lib64");
    folders.push_back(std::filesystem::path(root) / "lib");
  }
  for (int major = driver_major; major >= kOldestMajor; --major) {
    for (const std::filesystem::path& folder : folders) {
      const std::filesystem::path path = folder / fmt::format("lib{}.so.{}", name, major);
      if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  return nullptr;
}

}  // namespace arrayd::kernels::cuda
