#include <cuda.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <bit>

#include "kernels/cuda/routines/blas_api.h"
#include "tests/cublassim/cublassim.h"
#include "tests/gpusim/selftest/simulator_fixture.h"

namespace arrayd::gpusim {
namespace {

namespace cublas = kernels::cuda::cublas;
using cublas::Status;

template <class Function>
Function* Find(const char* name) {
  static void* const kLibrary = dlopen("libcublas.so.12", RTLD_NOW);
  return reinterpret_cast<Function*>(dlsym(kLibrary, name));
}

class Cublas : public SimulatorTest {
 protected:
  void Start(const Environment& environment = {}) {
    Restart(environment);
    ASSERT_EQ(Find<cublas::Create>("cublasCreate_v2")(&handle_), Status::kSuccess);
    ones_ = Upload<float>({1, 1, 1});
    result_ = Upload<float>({10});
  }

  void TearDown() override {
    EXPECT_EQ(Find<cublas::Destroy>("cublasDestroy_v2")(handle_), Status::kSuccess);
    SimulatorTest::TearDown();
  }

  Status AddUp(CUdeviceptr terms, int count = 3, float beta = 0) {
    const float one = 1;
    return Find<cublas::GemmEx>("cublasGemmEx")(
        handle_, cublas::Operation::kNone, cublas::Operation::kNone, 1, 1, count, &one,
        std::bit_cast<void*>(terms), CUDA_R_32F, 1, std::bit_cast<void*>(ones_), CUDA_R_32F, count,
        &beta, std::bit_cast<void*>(result_), CUDA_R_32F, 1, cublas::Compute::k32F,
        cublas::Algorithm::kDefault);
  }

  float Result() const { return Download<float>(result_, 1)[0]; }

  Status SetWorkspace(CUdeviceptr address, size_t bytes) {
    return Find<Status(cublas::Handle, void*, size_t)>("cublasSetWorkspace_v2")(
        handle_, std::bit_cast<void*>(address), bytes);
  }

  static uint64_t ProductsWithoutWorkspace() {
    CublassimCounters counters{};
    Find<decltype(cublassimGetCounters)>("cublassimGetCounters")(&counters);
    return counters.products_without_workspace;
  }

  cublas::Handle handle_ = nullptr;
  CUdeviceptr ones_ = 0;
  CUdeviceptr result_ = 0;
};

TEST_F(Cublas, RoundsUnlikeASumFromFirstToLast) {
  Start();

  EXPECT_EQ(AddUp(Upload<float>({0x1p24, 1, 1})), Status::kSuccess);

  EXPECT_EQ(Result(), 0x1p24 + 2);
}

TEST_F(Cublas, AddsToTheResultWithABetaOfOneUnlessToldToFail) {
  Start({{"GPUSIM_FAILURES", "cublasGemm*#1=3"}});

  EXPECT_EQ(AddUp(ones_, 3, 1), Status::kAllocFailed);
  EXPECT_EQ(AddUp(ones_, 3, 1), Status::kSuccess);

  EXPECT_EQ(Result(), 13);
}

TEST_F(Cublas, GivesTheProductOfHalvesInSinglePrecisionIfAsked) {
  Start();
  const auto* halves = std::bit_cast<void*>(Upload<uint16_t>({0x6800, 0x3C00}));  // 2048 and 1.
  const float one = 1;

  EXPECT_EQ(Find<cublas::GemmEx>("cublasGemmEx")(
                handle_, cublas::Operation::kNone, cublas::Operation::kNone, 1, 1, 2, &one, halves,
                CUDA_R_16F, 1, halves, CUDA_R_16F, 2, &one, std::bit_cast<void*>(result_),
                CUDA_R_32F, 1, cublas::Compute::k32F, cublas::Algorithm::kDefault),
            Status::kSuccess);

  EXPECT_EQ(Result(), 2048 * 2048 + 1 + 10);
}

TEST_F(Cublas, SpoilsItsWorkspaceUntilAStreamIsSet) {
  Start();
  const CUdeviceptr workspace = Upload(std::vector<int>(256));
  const uint64_t before = ProductsWithoutWorkspace();
  EXPECT_EQ(SetWorkspace(workspace + 16, 512), Status::kInvalidValue);
  EXPECT_EQ(SetWorkspace(workspace, 1025), Status::kInvalidValue);
  EXPECT_EQ(SetWorkspace(workspace, 1024), Status::kSuccess);

  EXPECT_EQ(AddUp(ones_), Status::kSuccess);
  EXPECT_EQ(Download<int>(workspace, 256).back(), -1);
  EXPECT_EQ(ProductsWithoutWorkspace(), before);

  EXPECT_EQ(Find<cublas::SetStream>("cublasSetStream_v2")(handle_, NewStream()), Status::kSuccess);
  EXPECT_EQ(AddUp(ones_), Status::kSuccess);
  EXPECT_EQ(ProductsWithoutWorkspace(), before + 1);
}

TEST_F(Cublas, OnlyChecksAProductThatIsRecorded) {
  Start({{"GPUSIM_RECORD", "1"}});

  EXPECT_EQ(AddUp(ones_, 4), Status::kInvalidValue);
  EXPECT_EQ(AddUp(ones_), Status::kSuccess);

  Ok(cuCtxSynchronize());
  EXPECT_EQ(Counters().bytes_device_to_host, 0);
}

}  // namespace
}  // namespace arrayd::gpusim
