#include "tests/kernels/cuda/stand_in.h"

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace arrayd::kernels::cuda {
namespace {

template <class Function>
Function* Find(const char* name) {
  static void* const kLibrary = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = kLibrary == nullptr ? nullptr : dlsym(kLibrary, name);
  if (function == nullptr) throw std::runtime_error("run this through `tests/on_cuda --stand-in`");
  return reinterpret_cast<Function*>(function);
}

}  // namespace

StandIn::StandIn(Settings settings) : settings_(std::move(settings)) {
  for (const auto& [name, value] : settings_) setenv(name.c_str(), value.c_str(), 1);
  Find<decltype(gpusimReset)>("gpusimReset")();
}

StandIn::~StandIn() {
  for (const auto& [name, value] : settings_) unsetenv(name.c_str());
}

GpusimCounters StandIn::counters() const {
  GpusimCounters counters{};
  Find<decltype(gpusimGetCounters)>("gpusimGetCounters")(&counters);
  return counters;
}

bool IsStandIn() {
  return dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "gpusimGetCounters") != nullptr;
}

Options SharingKernels() {
  const char* folder = std::getenv("ARRAYD_TEST_KERNEL_CACHE");
  return {.cache_directory = folder == nullptr ? "" : folder};
}

}  // namespace arrayd::kernels::cuda
