#include "tests/cublassim/cublassim.h"

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <string>
#include <vector>

#include "kernels/cuda/routines/blas_api.h"
#include "proto/scalar/cast.h"

namespace arrayd::kernels::cuda::cublas {
namespace {

std::atomic<uint64_t> live_handles = 0;
std::atomic<uint64_t> products = 0;
std::atomic<uint64_t> refusals = 0;

struct Failure {
  Status status;
  std::string message;  // Empty for an outcome that a correct program can meet.
};

void Require(bool holds, const char* rule, Status status = Status::kInvalidValue) {
  if (!holds) throw Failure{status, rule};
}

void FailIfSet(const char* setting) {
  if (std::getenv(setting) != nullptr) throw Failure{Status::kAllocFailed};
}

template <class Body>
Status Call(Body body) {
  try {
    body();
    return Status::kSuccess;
  } catch (const Failure& failure) {
    if (!failure.message.empty()) {
      ++refusals;
      std::fprintf(stderr, "cublassim: %s\n", failure.message.c_str());
    }
    return failure.status;
  }
}

void* FindInDriver(const char* name) {
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_NOW);
  Require(kDriver != nullptr && dlsym(kDriver, "gpusimReset") != nullptr,
          "libcuda.so.1 is not the driver stand-in", Status::kNotInitialized);
  return dlsym(kDriver, name);
}

// cuda.h's macros add the version to a name before it is quoted.
#define ARRAYD_QUOTE(name) #name
#define ARRAYD_DRIVER(name) reinterpret_cast<decltype(&(name))>(FindInDriver(ARRAYD_QUOTE(name)))

void Check(CUresult result) {
  Require(result != CUDA_ERROR_INVALID_VALUE, "a matrix is not within one device allocation");
  if (result != CUDA_SUCCESS) throw Failure{Status::kExecutionFailed};
}

CUcontext CurrentContext() {
  CUcontext context = nullptr;
  Check(ARRAYD_DRIVER(cuCtxGetCurrent)(&context));
  Require(context != nullptr, "no context is current", Status::kNotInitialized);
  return context;
}

// A batch of column-major matrices. Sizes and strides count elements.
struct Matrices {
  int64_t stored_rows() const { return operation == Operation::kNone ? rows : columns; }
  int64_t stored_columns() const { return operation == Operation::kNone ? columns : rows; }

  int64_t Span(int64_t count) const {
    return (count - 1) * stride + (stored_columns() - 1) * leading + stored_rows();
  }

  int64_t Offset(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * stride +
           (operation == Operation::kNone ? row + column * leading : column + row * leading);
  }

  const void* data;
  cudaDataType type;
  Operation operation;
  int64_t rows;  // After the operation.
  int64_t columns;
  int64_t leading;
  int64_t stride;
};

struct Product {
  Matrices a;
  Matrices b;
  Matrices c;
  int64_t count;
  const void* alpha;
  const void* beta;
  Compute compute;
};

// A product on its way through a stream.
struct Job {
  Product product;
  std::vector<std::byte> a;
  std::vector<std::byte> b;
  void* c = nullptr;  // Dense, and page-locked so that it is read only when the stream gets there.
  CUevent ended = nullptr;
};

struct Half {
  explicit Half(float x) : bits(scalar::ToFloat16(x)) {}
  explicit operator float() const { return scalar::FromFloat16(bits); }

  scalar::Float16 bits;
};

template <class Element, class Sum>
void Multiply(void* queued) {
  const Job& job = *static_cast<Job*>(queued);
  const Product& product = job.product;
  const auto* a = reinterpret_cast<const Element*>(job.a.data());
  const auto* b = reinterpret_cast<const Element*>(job.b.data());
  auto* c = static_cast<Element*>(job.c);
  const int64_t rows = product.a.rows;
  const int64_t depth = product.a.columns;
  std::vector<Sum> left(rows * depth);
  std::vector<Sum> sums(rows);
  for (int64_t matrix = 0; matrix < product.count; ++matrix) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t i = 0; i < rows; ++i)
        left[k * rows + i] = static_cast<Sum>(a[product.a.Offset(matrix, i, k)]);
    }
    for (int64_t j = 0; j < product.b.columns; ++j) {
      std::ranges::fill(sums, Sum{});
      for (int64_t k = 0; k < depth; ++k) {
        const auto right = static_cast<Sum>(b[product.b.Offset(matrix, k, j)]);
        for (int64_t i = 0; i < rows; ++i) sums[i] += left[k * rows + i] * right;
      }
      for (const Sum& sum : sums) *c++ = static_cast<Element>(sum);
    }
  }
}

struct Arithmetic {
  int64_t size;
  CUhostFn multiply;
};

template <class Element, class Sum = Element>
Arithmetic ArithmeticIn(const Product& product, Compute usual, Compute pedantic) {
  Require(product.compute == usual || product.compute == pedantic,
          "the compute type is not the one that keeps this data type's precision",
          Status::kNotSupported);
  Require(*static_cast<const Sum*>(product.alpha) == Sum{1} &&
              *static_cast<const Sum*>(product.beta) == Sum{0},
          "only an alpha of 1 and a beta of 0 are modelled");
  return {sizeof(Element), Multiply<Element, Sum>};
}

Arithmetic ArithmeticOf(const Product& p) {
  Require(p.alpha != nullptr && p.beta != nullptr, "alpha or beta is null");
  Require(p.a.type == p.c.type && p.b.type == p.c.type, "mixed data types are not modelled");
  switch (p.c.type) {
    case CUDA_R_16F:
      return ArithmeticIn<Half, float>(p, Compute::k32F, Compute::k32FPedantic);
    case CUDA_R_32F:
      return ArithmeticIn<float>(p, Compute::k32F, Compute::k32FPedantic);
    case CUDA_C_32F:
      return ArithmeticIn<std::complex<float>>(p, Compute::k32F, Compute::k32FPedantic);
    case CUDA_R_64F:
      return ArithmeticIn<double>(p, Compute::k64F, Compute::k64FPedantic);
    case CUDA_C_64F:
      return ArithmeticIn<std::complex<double>>(p, Compute::k64F, Compute::k64FPedantic);
    default:
      throw Failure{Status::kNotSupported, "the data type is not modelled"};
  }
}

void Validate(const Product& product, int64_t size) {
  Require(product.count > 0, "the batch is negative, or empty, which is not modelled");
  for (const Matrices& m : {product.a, product.b, product.c}) {
    Require(m.operation == Operation::kNone || m.operation == Operation::kTranspose,
            "an operation is unknown, or conjugates, which is not modelled");
    Require(m.rows > 0 && m.columns > 0, "a size is negative, or zero, which is not modelled");
    Require(m.leading >= m.stored_rows(), "a leading dimension is less than a column's length");
    Require(m.stride >= 0, "negative batch strides are not modelled");
    Require(m.data != nullptr && std::bit_cast<uintptr_t>(m.data) % size == 0,
            "a matrix is null, or not aligned to the size of its elements");
  }
  Require(product.count == 1 || product.c.stride >= product.c.Span(1),
          "the results overlap, or interleave, which is not modelled");
}

}  // namespace
}  // namespace arrayd::kernels::cuda::cublas

// A handle points to this.
struct cublasContext {
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  std::list<arrayd::kernels::cuda::cublas::Job> jobs;
};

namespace arrayd::kernels::cuda::cublas {
namespace {

cublasContext& Open(Handle handle) {
  Require(handle != nullptr, "the handle is null", Status::kNotInitialized);
  Require(handle->context == CurrentContext(), "the handle is of another context");
  return *handle;
}

void DropOldestJob(cublasContext& handle) {
  const Job& job = handle.jobs.front();
  if (job.c != nullptr) ARRAYD_DRIVER(cuMemFreeHost)(job.c);
  if (job.ended != nullptr) ARRAYD_DRIVER(cuEventDestroy)(job.ended);
  handle.jobs.pop_front();
}

bool HasEnded(const Job& job) {
  return job.ended != nullptr && ARRAYD_DRIVER(cuEventQuery)(job.ended) == CUDA_SUCCESS;
}

// Only the elements of the results are written, not the gaps between their columns.
void CopyBack(const Job& job, int64_t size, CUstream stream) {
  const Matrices& c = job.product.c;
  const int64_t elements = job.product.count * c.rows * c.columns;
  const int64_t run = c.Span(job.product.count) == elements ? elements : c.rows;
  for (int64_t at = 0; at < elements; at += run) {
    const int64_t offset = c.Offset(at / c.rows / c.columns, 0, at / c.rows % c.columns);
    Check(ARRAYD_DRIVER(cuMemcpyHtoDAsync)(std::bit_cast<CUdeviceptr>(c.data) + offset * size,
                                           static_cast<std::byte*>(job.c) + at * size, run * size,
                                           stream));
  }
}

void Enqueue(cublasContext& handle, const Product& product) {
  const auto [size, multiply] = ArithmeticOf(product);
  Validate(product, size);
  FailIfSet("CUBLASSIM_FAIL_GEMM");
  while (!handle.jobs.empty() && HasEnded(handle.jobs.front())) DropOldestJob(handle);

  Job& job = handle.jobs.emplace_back(Job{product});
  for (const auto& [factor, copy] : {std::pair(product.a, &job.a), {product.b, &job.b}}) {
    copy->resize(factor.Span(product.count) * size);
    Check(ARRAYD_DRIVER(cuMemcpyDtoHAsync)(copy->data(), std::bit_cast<CUdeviceptr>(factor.data),
                                           copy->size(), handle.stream));
  }
  const int64_t bytes = product.count * product.c.rows * product.c.columns * size;
  Check(ARRAYD_DRIVER(cuMemHostAlloc)(&job.c, bytes, 0));
  Check(ARRAYD_DRIVER(cuLaunchHostFunc)(handle.stream, multiply, &job));
  CopyBack(job, size, handle.stream);
  Check(ARRAYD_DRIVER(cuEventCreate)(&job.ended, CU_EVENT_DISABLE_TIMING));
  Check(ARRAYD_DRIVER(cuEventRecord)(job.ended, handle.stream));
  ++products;
}

}  // namespace

extern "C" {

Create cublasCreate_v2;
Destroy cublasDestroy_v2;
SetStream cublasSetStream_v2;
SetMathMode cublasSetMathMode;
GemmEx cublasGemmEx;
GemmStridedBatchedEx cublasGemmStridedBatchedEx;

void cublassimGetCounters(CublassimCounters* counters) {
  *counters = {live_handles, products, refusals};
}

Status cublasCreate_v2(Handle* handle) {
  return Call([&] {
    Require(handle != nullptr, "the handle's address is null");
    CUcontext context = CurrentContext();
    FailIfSet("CUBLASSIM_FAIL_CREATE");
    *handle = new cublasContext{context};
    ++live_handles;
  });
}

Status cublasDestroy_v2(Handle handle) {
  return Call([&] {
    Open(handle);
    if (!handle->jobs.empty()) ARRAYD_DRIVER(cuStreamSynchronize)(handle->stream);
    while (!handle->jobs.empty()) DropOldestJob(*handle);
    delete handle;
    --live_handles;
  });
}

Status cublasSetStream_v2(Handle handle, CUstream stream) {
  return Call([&] {
    Require(Open(handle).jobs.empty(), "changing streams after a product is not modelled");
    handle->stream = stream;
  });
}

Status cublasSetMathMode(Handle handle, Math mode) {
  return Call([&] {
    Open(handle);
    Require(mode == Math::kDefault || mode == Math::kNoReducedPrecisionReduction,
            "the math mode gives up precision, or is not modelled");
  });
}

Status cublasGemmStridedBatchedEx(Handle handle, Operation transa, Operation transb, int m, int n,
                                  int k, const void* alpha, const void* a, cudaDataType a_type,
                                  int lda, long long a_stride, const void* b, cudaDataType b_type,
                                  int ldb, long long b_stride, const void* beta, void* c,
                                  cudaDataType c_type, int ldc, long long c_stride, int count,
                                  Compute compute, Algorithm algorithm) {
  return Call([&] {
    Require(algorithm == Algorithm::kDefault, "only the default algorithm is modelled");
    Enqueue(Open(handle), {{a, a_type, transa, m, k, lda, a_stride},
                           {b, b_type, transb, k, n, ldb, b_stride},
                           {c, c_type, Operation::kNone, m, n, ldc, c_stride},
                           count,
                           alpha,
                           beta,
                           compute});
  });
}

Status cublasGemmEx(Handle handle, Operation transa, Operation transb, int m, int n, int k,
                    const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                    cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type,
                    int ldc, Compute compute, Algorithm algorithm) {
  return cublasGemmStridedBatchedEx(handle, transa, transb, m, n, k, alpha, a, a_type, lda, 0, b,
                                    b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute, algorithm);
}

}  // extern "C"
}  // namespace arrayd::kernels::cuda::cublas
