#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstring>
#include <future>
#include <string>
#include <type_traits>
#include <vector>

#include "kernels/cuda/routines/blas_api.h"
#include "kernels/cuda/runtime/context.h"
#include "tests/cublassim/cublassim.h"
#include "tests/kernels/cuda/stand_in.h"
#include "tests/kernels/device_fixture.h"
#include "tests/reference/samples.h"

#if __has_include(<cublas_v2.h>) && __has_include(<crt/host_defines.h>) && __has_include(<nv/target>)
#include <cublas_v2.h>
#define ARRAYD_HAS_CUBLAS_HEADERS
#endif

namespace arrayd::kernels::cuda {
namespace {

using model::Dims;
using model::DType;

template <class Function>
Function* FindInCublas(const char* name) {
  static void* const kLibrary = dlopen("libcublas.so.13", RTLD_NOW);
  return reinterpret_cast<Function*>(dlsym(kLibrary, name));
}

CublassimCounters CublasCounters() {
  CublassimCounters counters{};
  FindInCublas<decltype(cublassimGetCounters)>("cublassimGetCounters")(&counters);
  return counters;
}

// Offsets and strides count elements.
struct Case {
  std::string name;
  Dims batch;
  int64_t rows, depth, columns;
  Dims a_strides, b_strides;
  int64_t offset = 0;
  uint64_t calls = 1;  // Of cuBLAS.
};

const std::vector<Case> kExpressible = {
    {"dense", {}, 5, 7, 3, {7, 1}, {3, 1}},
    {"transposed a", {}, 5, 7, 3, {1, 5}, {3, 1}},
    {"transposed b", {}, 5, 7, 3, {7, 1}, {1, 7}},
    {"sliced and transposed", {}, 66, 19, 3, {1, 70}, {11, 1}, 3},
    {"strided vectors", {}, 1, 9, 1, {0, 3}, {5, 0}},
    {"outer product", {}, 4, 1, 6, {2, -7}, {0, 3}},
    {"deep", {}, 2, 2100, 3, {2100, 1}, {1, 2100}},
    {"batch with one b", {2, 3}, 5, 7, 3, {105, 35, 7, 1}, {0, 0, 3, 1}},
    {"crossed batch", {4, 2}, 5, 7, 3, {35, 0, 7, 1}, {0, 21, 1, 7}, 0, 2},
    {"more rows than one call takes", {}, (1 << 19) + 1, 1, 1, {1, 1}, {1, 1}, 0, 2},
};

struct Outcome {
  std::vector<std::byte> c;
  uint64_t calls = 0;
  uint64_t launches = 0;
};

// The elements are 0, 1 and 2, so that every order of adding gives the same sums.
Outcome Multiplied(const Case& shape, DType dtype, Settings settings = {}, int misalignment = 0) {
  const StandIn stand_in(std::move(settings));
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const int size = model::SizeOf(dtype);
  int64_t results = shape.rows * shape.columns;
  for (const int64_t extent : shape.batch) results *= extent;
  std::vector<std::byte> elements((8192 + shape.rows) * size);
  reference::Random random(1);
  for (size_t at = 0; at < elements.size(); at += size) {
    const model::Element element = Must(model::ToElement({random.Below(3)}, dtype));
    std::memcpy(&elements[at], element.bytes.data(), size);
  }
  const DeviceBuffer factors(*device, std::ssize(elements) + misalignment);
  const DeviceBuffer c(*device, results * size);
  const std::unique_ptr<Stream> stream = Must(device->OpenStream());
  const auto operand = [&](Dims strides, int64_t offset) {
    for (int64_t& stride : strides) stride *= size;
    return Operand{factors.data() + offset * size + misalignment, strides};
  };
  const uint64_t calls = CublasCounters().products;

  Must(stream->CopyToDevice(factors.data() + misalignment, elements));
  Must(stream->Run(Matmul{dtype, shape.batch, shape.rows, shape.depth, shape.columns,
                          operand(shape.a_strides, shape.offset),
                          operand(shape.b_strides, shape.offset + 500), c.data()}));

  Outcome outcome{c.Read(*stream), CublasCounters().products - calls};
  outcome.launches = stand_in.counters().launches;
  EXPECT_EQ(stand_in.counters().bytes_device_to_device, 0U);
  EXPECT_EQ(stand_in.counters().faults, 0U);
  return outcome;
}

TEST(Cublas, TakesViewsAsTheyLieAndAgreesWithOurKernel) {
  for (const DType dtype :
       {DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128}) {
    for (const Case& shape : kExpressible) {
      if (shape.rows > 100 && dtype != DType::kFloat32) continue;
      SCOPED_TRACE(shape.name + " of size " + std::to_string(model::SizeOf(dtype)));

      const Outcome theirs = Multiplied(shape, dtype);

      EXPECT_EQ(theirs.calls, shape.calls);
      EXPECT_EQ(theirs.launches, 0U);
      const Outcome ours = Multiplied(shape, dtype, {{"CUBLASSIM_FAIL_CREATE", "1"}});
      EXPECT_EQ(ours.calls, 0U);
      EXPECT_TRUE(ours.c == theirs.c);
    }
  }
  EXPECT_EQ(CublasCounters().live_handles, 0U);
}

TEST(Cublas, IsNotGivenWhatItCannotExpress) {
  for (const Case& shape : {Case{"every other element", {}, 5, 7, 3, {14, 2}, {3, 1}},
                            Case{"reversed rows", {}, 5, 7, 3, {-7, 1}, {3, 1}, 28},
                            Case{"repeated rows", {}, 5, 7, 3, {7, 1}, {0, 1}},
                            Case{"reversed batch", {2}, 5, 7, 3, {-35, 7, 1}, {0, 3, 1}, 35}}) {
    const Outcome outcome = Multiplied(shape, DType::kFloat32);

    EXPECT_EQ(outcome.calls, 0U) << shape.name;
    EXPECT_EQ(outcome.launches, 1U) << shape.name;
  }
  EXPECT_EQ(Multiplied(kExpressible[0], DType::kInt32).calls, 0U);
  const Outcome half_aligned = Multiplied(kExpressible[0], DType::kComplex64, {}, sizeof(float));
  EXPECT_EQ(half_aligned.calls, 0U);
  EXPECT_TRUE(half_aligned.c == Multiplied(kExpressible[0], DType::kComplex64).c);
}

TEST(Cublas, OutOfMemoryLeavesTheProductToOurKernel) {
  const Outcome ours = Multiplied(kExpressible[0], DType::kFloat32, {{"CUBLASSIM_FAIL_GEMM", "1"}});

  EXPECT_EQ(ours.launches, 1U);
  EXPECT_TRUE(ours.c == Multiplied(kExpressible[0], DType::kFloat32).c);
}

TEST(CublasStandIn, RefusesBadArguments) {
  using cublas::Status;
  const StandIn stand_in;
  const std::unique_ptr<Context> context = Must(Context::Open(0));
  const DeviceMemory memory = Must(AllocateOnDevice(*context, 1024));
  cublas::Handle handle = nullptr;
  ASSERT_EQ(FindInCublas<cublas::Create>("cublasCreate_v2")(&handle), Status::kSuccess);
  struct Call {
    int m = 4;
    int lda = 4;
    int a_offset = 0;
    int c_offset = 512;
    int c_stride = 8;
    cublas::Operation transa = cublas::Operation::kNone;
    cublas::Compute compute = cublas::Compute::k32F;
  };
  const auto multiply = [&](const Call& call) {
    const float one = 1;
    const float zero = 0;
    return FindInCublas<cublas::GemmStridedBatchedEx>("cublasGemmStridedBatchedEx")(
        handle, call.transa, cublas::Operation::kNone, call.m, 2, 5, &one,
        memory.get() + call.a_offset, CUDA_R_32F, call.lda, 0, memory.get(), CUDA_R_32F, 5, 0,
        &zero, memory.get() + call.c_offset, CUDA_R_32F, 4, call.c_stride, 2, call.compute,
        cublas::Algorithm::kDefault);
  };
  const uint64_t refusals = CublasCounters().refusals;

  EXPECT_EQ(multiply({}), Status::kSuccess);
  EXPECT_EQ(multiply({.m = -1}), Status::kInvalidValue);
  EXPECT_EQ(multiply({.lda = 3}), Status::kInvalidValue);
  EXPECT_EQ(multiply({.transa = cublas::Operation::kTranspose}), Status::kInvalidValue);
  EXPECT_EQ(multiply({.a_offset = 2}), Status::kInvalidValue);
  EXPECT_EQ(multiply({.a_offset = 948}), Status::kInvalidValue);
  EXPECT_EQ(multiply({.c_offset = 964}), Status::kInvalidValue);
  EXPECT_EQ(multiply({.c_stride = 7}), Status::kInvalidValue);
  EXPECT_EQ(multiply({.compute = cublas::Compute::k64F}), Status::kNotSupported);
  EXPECT_EQ(std::async(std::launch::async, multiply, Call{}).get(), Status::kNotInitialized);

  EXPECT_EQ(CublasCounters().refusals - refusals, 9U);
  EXPECT_EQ(FindInCublas<cublas::Destroy>("cublasDestroy_v2")(handle), Status::kSuccess);
}

#ifdef ARRAYD_HAS_CUBLAS_HEADERS

template <class T, class Ours, class Real>
using Replace = std::conditional_t<std::is_same_v<T, Ours>, Real, T>;

template <class T>
using Theirs = Replace<Replace<Replace<Replace<T, cublas::Operation, cublasOperation_t>,
                                       cublas::Compute, cublasComputeType_t>,
                               cublas::Math, cublasMath_t>,
                       cublas::Algorithm, cublasGemmAlgo_t>;

// Is made only from a function of cuBLAS that has our signature.
template <class Ours>
struct Matches;
template <class... Parameters>
struct Matches<cublas::Status(Parameters...)> {
  cublasStatus_t (*function)(Theirs<Parameters>...);
};

static_assert(requires {
  Matches<cublas::Create>{cublasCreate_v2};
  Matches<cublas::Destroy>{cublasDestroy_v2};
  Matches<cublas::SetStream>{cublasSetStream_v2};
  Matches<cublas::SetMathMode>{cublasSetMathMode};
  Matches<cublas::GemmEx>{cublasGemmEx};
  Matches<cublas::GemmStridedBatchedEx>{cublasGemmStridedBatchedEx};
});

TEST(CublasInterface, HasTheToolkitsNumbers) {
  const auto same = [](auto ours, auto theirs) {
    static_assert(sizeof(ours) == sizeof(theirs));
    EXPECT_EQ(static_cast<int>(ours), static_cast<int>(theirs));
  };
  same(cublas::Status::kSuccess, CUBLAS_STATUS_SUCCESS);
  same(cublas::Status::kNotInitialized, CUBLAS_STATUS_NOT_INITIALIZED);
  same(cublas::Status::kAllocFailed, CUBLAS_STATUS_ALLOC_FAILED);
  same(cublas::Status::kInvalidValue, CUBLAS_STATUS_INVALID_VALUE);
  same(cublas::Status::kExecutionFailed, CUBLAS_STATUS_EXECUTION_FAILED);
  same(cublas::Status::kNotSupported, CUBLAS_STATUS_NOT_SUPPORTED);
  same(cublas::Operation::kNone, CUBLAS_OP_N);
  same(cublas::Operation::kTranspose, CUBLAS_OP_T);
  same(cublas::Compute::k32F, CUBLAS_COMPUTE_32F);
  same(cublas::Compute::k32FPedantic, CUBLAS_COMPUTE_32F_PEDANTIC);
  same(cublas::Compute::k64F, CUBLAS_COMPUTE_64F);
  same(cublas::Compute::k64FPedantic, CUBLAS_COMPUTE_64F_PEDANTIC);
  same(cublas::Math::kDefault, CUBLAS_DEFAULT_MATH);
  same(cublas::Math::kNoReducedPrecisionReduction,
       CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  same(cublas::Algorithm::kDefault, CUBLAS_GEMM_DEFAULT);
}

#else

TEST(CublasInterface, HasTheToolkitsNumbers) { GTEST_SKIP() << "cuBLAS's headers are missing"; }

#endif

}  // namespace
}  // namespace arrayd::kernels::cuda
