#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "kernels/cuda/program/launch_plan.h"
#include "kernels/cuda/routines/blas_api.h"
#include "kernels/cuda/runtime/context.h"
#include "kernels/routine.h"

namespace arrayd::kernels::cuda {

// cuBLAS for one stream. Nothing is loaded before the first product that it could compute.
class Blas {
 public:
  // Called before each piece of work is queued, with its cost. A failure stops the rest.
  using Pacer = absl::FunctionRef<absl::Status(int64_t cost)>;

  Blas(const Context& context, CUstream stream, LaunchLimits limits)
      : context_(context), stream_(stream), limits_(limits) {}
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  // The stream's work has ended.
  ~Blas();

  // False if the whole product is left to the caller, because cuBLAS lacks its dtype, cannot
  // express its strides, or is not working.
  absl::StatusOr<bool> Multiply(const Matmul& product, Pacer pace);

 private:
  void Start();

  const Context& context_;
  const CUstream stream_;
  const LaunchLimits limits_;
  bool started_ = false;
  cublas::Handle handle_ = nullptr;
};

}  // namespace arrayd::kernels::cuda
