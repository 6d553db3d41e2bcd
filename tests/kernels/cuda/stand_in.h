#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "kernels/cuda/cuda_device.h"
#include "tests/gpusim/gpusim.h"
#include "tests/harness/temp_folder.h"

namespace arrayd::kernels::cuda {

// Environment variables that gpusim.h lists.
using Settings = std::map<std::string, std::string>;

// A line of the stand-in's trace.
struct TracedCall {
  int64_t Number(const std::string& detail) const { return std::stoll(details.at(detail)); }

  std::string name;
  std::map<std::string, std::string> details;
};

// Restarts the driver stand-in. One at a time, and it outlives whatever
// devices are opened meanwhile.
class StandIn {
 public:
  explicit StandIn(Settings settings = {});
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn();

  GpusimCounters counters() const;
  // The calls of the driver and cuBLAS that have returned so far; and of those, cuLaunchKernel's.
  std::vector<TracedCall> calls() const;
  std::vector<TracedCall> launches() const;

  // Wakes the calls that GPUSIM_DELAYS holds, and delays no more.
  void EndDelays() const;

 private:
  harness::TempFolder folder_;
  Settings settings_;
};

// Whether the driver in use is the stand-in. A device must have been opened.
bool IsStandIn();

// Options under which a test reuses the kernels that earlier ones compiled.
Options SharingKernels();

}  // namespace arrayd::kernels::cuda
