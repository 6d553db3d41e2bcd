#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "kernels/cuda/routines/blas_api.h"
#include "kernels/cuda/routines/blas_plan.h"
#include "kernels/cuda/runtime/context.h"

namespace arrayd::kernels::cuda {

// cuBLAS for one GPU. Making a handle is slow and destroying one waits for the whole GPU, so they
// are kept, and lent for the time that it takes to queue one product. Thread-safe.
class Blas {
 public:
  // With what it was last told, so that a loop need not tell it again.
  struct Handle {
    cublas::Handle handle = nullptr;
    CUstream stream = nullptr;
    std::span<std::byte> workspace;
  };
  struct Returner {
    Blas* blas = nullptr;
    void operator()(Handle* handle) const;
  };
  using Loan = std::unique_ptr<Handle, Returner>;

  Blas(const Context& context, bool wanted) : context_(context), wanted_(wanted) {}
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  // The first call loads the library. The answer never changes, since our own kernel rounds
  // differently: from then on, whatever goes wrong is an error.
  bool Available() const;

  absl::StatusOr<Loan> Borrow();
  absl::Status Enqueue(Handle& lent, CUstream stream, const Gemm& gemm) const;

 private:
  absl::Status Check(std::string_view doing, cublas::Status status) const;

  const Context& context_;
  const bool wanted_;
  std::mutex mutex_;
  std::deque<Handle> handles_ ABSL_GUARDED_BY(mutex_);
  std::vector<Handle*> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace arrayd::kernels::cuda
