#include "kernels/cuda/cuda_device.h"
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

}  // namespace arrayd::kernels::cuda
