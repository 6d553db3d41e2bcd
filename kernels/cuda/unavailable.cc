#include "kernels/cuda/cuda_device.h"
#include "kernels/cuda/probe.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

absl::Status NotBuilt() {
  return model::Error(model::ErrorKind::kDevice,
                      "this build has no CUDA back end, because the CUDA Toolkit's headers were "
                      "not found: install the toolkit, set CUDA_HOME and build again");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> Open(const Options& /*options*/) { return NotBuilt(); }

absl::StatusOr<std::vector<DeviceInfo>> List() { return NotBuilt(); }

void Probe(std::FILE* output) {
  std::fprintf(output, "absent %s\n", std::string(NotBuilt().message()).c_str());
}

}  // namespace arrayd::kernels::cuda
