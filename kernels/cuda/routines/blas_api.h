#pragma once

#include <cuda.h>
#include <library_types.h>

struct cublasContext;

// The part of cuBLAS's binary interface that we call. It is declared here so that building needs no
// more of the toolkit than the driver and NVRTC do; a test compares it with cublas_api.h.
namespace arrayd::kernels::cuda::cublas {

using Handle = cublasContext*;

enum class Status {
  kSuccess = 0,
  kNotInitialized = 1,
  kAllocFailed = 3,
  kInvalidValue = 7,
  kExecutionFailed = 13,
  kNotSupported = 15,
};
enum class Operation { kNone = 0, kTranspose = 1 };
enum class Compute { k32F = 68, k32FPedantic = 69, k64F = 70, k64FPedantic = 71 };
enum class Math { kDefault = 0, kNoReducedPrecisionReduction = 16 };
enum class Algorithm { kDefault = -1 };

using Create = Status(Handle*);
using Destroy = Status(Handle);
using SetStream = Status(Handle, CUstream);
using SetWorkspace = Status(Handle, void* workspace, size_t bytes);
using SetMathMode = Status(Handle, Math);
using GemmEx = Status(Handle, Operation transa, Operation transb, int m, int n, int k,
                      const void* alpha, const void* a, cudaDataType, int lda, const void* b,
                      cudaDataType, int ldb, const void* beta, void* c, cudaDataType, int ldc,
                      Compute, Algorithm);
using GemmStridedBatchedEx = Status(Handle, Operation transa, Operation transb, int m, int n, int k,
                                    const void* alpha, const void* a, cudaDataType, int lda,
                                    long long a_stride, const void* b, cudaDataType, int ldb,
                                    long long b_stride, const void* beta, void* c, cudaDataType,
                                    int ldc, long long c_stride, int count, Compute, Algorithm);

}  // namespace arrayd::kernels::cuda::cublas
