#include "kernels/cuda/cuda_device.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {

absl::StatusOr<std::unique_ptr<Device>> Open(const Options& /*options*/) {
  return model::Error(model::ErrorKind::kDevice,
                      "this build has no CUDA back end, because the CUDA Toolkit's headers were "
                      "not found: install the toolkit, set CUDA_HOME and build again");
}

}  // namespace arrayd::kernels::cuda
