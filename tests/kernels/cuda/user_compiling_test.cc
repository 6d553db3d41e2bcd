// The limits on compiling users' kernels.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <future>

#include "kernels/cuda/compiler/compiler_process.h"
#include "kernels/share.h"
#include "proto/model/error.h"
#include "tests/kernels/cuda/loaded_workload.h"
#include "tests/kernels/cuda/stand_in.h"
#include "tests/kernels/cuda/user_functions.h"

namespace arrayd::kernels::cuda {
namespace {

using std::chrono::milliseconds;
using testing::HasSubstr;

// It takes many seconds, and no test waits for that.
VerifiedPtr Largest() { return HardFunctions(ir::kMaxStatements).at("complex powers"); }

bool HasAChildProcess() {
  siginfo_t unused{};
  return waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// A call in a thread and a stream of its own.
class Pending {
 public:
  Pending(Device& device, std::shared_ptr<Share> share, VerifiedPtr function)
      : call_(device, std::move(function), 1, 4),
        stream_(Must(device.OpenStreamFor(std::move(share)))),
        status_(std::async(std::launch::async, [this] { return call_.Run(*stream_); })) {}
  ~Pending() { stream_->Cancel(); }

  bool HasEnded() const { return status_.wait_for(milliseconds(1)) == std::future_status::ready; }
  int64_t Result() {
    Must(status_.get());
    return call_.FirstResult(*stream_);
  }
  absl::Status Cancel() {
    stream_->Cancel();
    return status_.get();
  }

 private:
  const UniformCall call_;
  const std::unique_ptr<Stream> stream_;
  std::future<absl::Status> status_;
};

TEST(UserCompiling, TakesTurnsWithinATenantAndHoldsUpNoOther) {
  const StandIn stand_in;
  const std::unique_ptr<Device> device = Must(Open({}));
  const auto hog = std::make_shared<Share>(1);
  Pending large(*device, hog, Largest());
  while (!HasAChildProcess() && !large.HasEnded()) {
  }
  Pending behind(*device, hog, NestedSums());
  Pending given_up(*device, hog, SumOfFirst());

  // The same function as one that waits.
  EXPECT_EQ(Pending(*device, std::make_shared<Share>(1), NestedSums()).Result(), 11);
  EXPECT_FALSE(large.HasEnded() || given_up.HasEnded());
  EXPECT_TRUE(given_up.Cancel().ok());
  EXPECT_TRUE(large.Cancel().ok());

  EXPECT_EQ(behind.Result(), 11);
  EXPECT_EQ(hog->compiling().compiles, 0);
  EXPECT_FALSE(HasAChildProcess());
}

absl::Status RunWithin(const CompilingLimits& limits, const VerifiedPtr& function) {
  const StandIn stand_in;
  const std::unique_ptr<Device> device = Must(Open({.compiling = limits}));
  const UniformCall call(*device, function, 1, 4);
  const absl::Status status = call.Run(*Must(device->OpenStream()));
  EXPECT_EQ(stand_in.counters().launches, 0U);
  EXPECT_EQ(model::KindOf(status), model::ErrorKind::kValue);
  EXPECT_FALSE(HasAChildProcess());
  return status;
}

TEST(UserCompiling, EndsAtItsLimitOfTime) {
  EXPECT_THAT(RunWithin({.processor_time = milliseconds(200)}, Largest()).ToString(),
              HasSubstr("the limit of 0.2 s of processor time"));
}

TEST(UserCompiling, EndsAtItsLimitOfMemory) {
  EXPECT_THAT(RunWithin({.memory_bytes = 16 << 20}, Largest()).ToString(),
              HasSubstr("the limit of 16 MiB of memory"));
}

TEST(UserCompiling, RefusesAKernelWithTooLargeAStack) {
  // The math library reduces huge angles in an array of its own.
  const auto sine =
      Must(ir::Verify({.parameters = {{model::DType::kFloat64}},
                       .variables = {{ir::Variable::Role::kArgument, model::DType::kFloat64},
                                     {.dtype = model::DType::kFloat64}},
                       .statements = {{ir::Statement::Kind::kApply, model::Op::kSin, 1, {0}}},
                       .results = {1},
                       .labels = {"sine"}}));

  EXPECT_THAT(RunWithin({.local_bytes = 8}, sine).ToString(),
              HasSubstr("bytes of stack for each thread of the GPU, and the limit is 8"));
}

TEST(UserCompiling, GivesWhatTheCompilerItselfDoes) {
  const Compiler compiler = Must(Compiler::Load(13, 90));
  const auto apart = [&](const std::string& source) {
    return CompileInAProcess(compiler, source, {}, [] { return false; });
  };
  const std::string source = "extern \"C\" __global__ void Set(int* x) { *x = 1; }";

  EXPECT_EQ(Must(apart(source)), Must(compiler.Compile(source)).image);
  EXPECT_EQ(apart("nonsense").status(), compiler.Compile("nonsense").status());
}

TEST(UserKernels, CrowdOutOnlyEachOther) {
  const StandIn stand_in;
  Options options = SharingKernels();
  options.cached_kernels = options.cached_user_kernels = 1;
  const std::unique_ptr<Device> device = Must(Open(options));
  const LoadedWorkload chain(WorkloadNamed("chain", 8), *device);
  Must(chain.Launch(*Must(device->OpenStream())));

  for (const VerifiedPtr& function : {NestedSums(), SumOfFirst(), NestedSums()}) {
    Must(UniformCall(*device, function, 1, 0).Run(*Must(device->OpenStream())));
  }
  Must(chain.Launch(*Must(device->OpenStream())));

  EXPECT_EQ(stand_in.counters().ptx_loads, 1U + 3U);
}

}  // namespace
}  // namespace arrayd::kernels::cuda
