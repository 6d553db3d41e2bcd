#pragma once

#include <map>
#include <string>

#include "kernels/cuda/cuda_device.h"
#include "tests/gpusim/gpusim.h"

namespace arrayd::kernels::cuda {

// Environment variables that gpusim.h lists.
using Settings = std::map<std::string, std::string>;

// Restarts the driver stand-in. One at a time, and it outlives whatever
// devices are opened meanwhile.
class StandIn {
 public:
  explicit StandIn(Settings settings = {});
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn();

  GpusimCounters counters() const;

 private:
  Settings settings_;
};

// Whether the driver in use is the stand-in. A device must have been opened.
bool IsStandIn();

// Options under which a test reuses the kernels that earlier ones compiled.
Options SharingKernels();

}  // namespace arrayd::kernels::cuda
