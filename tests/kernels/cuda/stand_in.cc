#include "tests/kernels/cuda/stand_in.h"

#include <dlfcn.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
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
  settings_.emplace("GPUSIM_TRACE", folder_.path() + "/trace");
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

std::vector<TracedCall> StandIn::calls() const {
  std::vector<TracedCall> calls;
  std::ifstream trace(settings_.at("GPUSIM_TRACE"));
  for (std::string line; std::getline(trace, line);) {
    std::istringstream words(line);
    TracedCall& call = calls.emplace_back();
    words >> call.name;
    for (std::string word; words >> word;) {
      const size_t equals = word.find('=');
      call.details[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }
  return calls;
}

std::vector<TracedCall> StandIn::launches() const {
  std::vector<TracedCall> launches = calls();
  std::erase_if(launches, [](const TracedCall& call) { return call.name != "cuLaunchKernel"; });
  return launches;
}

void StandIn::EndDelays() const { Find<decltype(gpusimEndDelays)>("gpusimEndDelays")(); }

bool IsStandIn() {
  return dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "gpusimGetCounters") != nullptr;
}

Options SharingKernels() {
  const char* folder = std::getenv("ARRAYD_TEST_KERNEL_CACHE");
  return {.cache_directory = folder == nullptr ? "" : folder};
}

}  // namespace arrayd::kernels::cuda
