#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <set>
#include <string>
#include <vector>

#include "kernels/cuda/compiler/compiler.h"
#include "kernels/cuda/program/launch_plan.h"
#include "kernels/cuda/program/source.h"
#include "kernels/cuda/user_kernels/function_source.h"
#include "tests/kernels/cuda/user_functions.h"
#include "tests/kernels/cuda/workloads.h"
#include "tests/kernels/device_fixture.h"

namespace arrayd::kernels::cuda {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr int kDriverMajor = 13;
constexpr int kUnknownArchitecture = 200;
constexpr int64_t kSide = 4096;

// For a GPU of the H100's size, with well aligned operands.
std::vector<Variant> VariantsOf(const Workload& workload) {
  const std::vector addresses(workload.buffers.size(), std::bit_cast<std::byte*>(uintptr_t{256}));
  const auto plan = Plan(workload.program, workload.At(addresses), LimitsFor(132, 8 << 20));
  return {plan->variants().begin(), plan->variants().end()};
}

std::string PtxOf(std::string_view name) {
  const Workload workload = WorkloadNamed(name, kSide);
  const Compiler compiler = Must(Compiler::Load(kDriverMajor, kUnknownArchitecture));
  return Must(compiler.Compile(GenerateSource(workload.program, VariantsOf(workload)[0]))).image;
}

// The fold with the most state, over so many elements that it needs 64-bit indices.
Workload HugeArgMax() {
  Workload workload = WorkloadNamed("sum_square_axis0", 16 * kSide);
  workload.name = "huge_argmax";
  workload.program.fold = Fold::kArgMax;
  workload.arguments.operands.back().strides[0] = sizeof(int64_t);
  return workload;
}

// One of the float32 sums, as another fold of wider elements, with results of 8 bytes.
Workload WiderFold(const std::string& sum, Fold fold, model::DType dtype) {
  Workload workload = WorkloadNamed(sum, kSide);
  workload.name = std::string(model::Name(dtype)) + " fold like " + sum;
  workload.program.fold = fold;
  workload.program.steps[0].dtype = dtype;
  for (int64_t& stride : workload.arguments.operands[0].strides)
    stride = stride / 4 * model::SizeOf(dtype);
  workload.arguments.operands[1].strides[0] = sizeof(int64_t);
  return workload;
}

using MachineCode = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(Sm, MachineCode, testing::Values(75, 80, 90, 120),
                         testing::PrintToStringParamName());

TEST_P(MachineCode, OfEveryFamilySpillsNoRegisters) {
  const Compiler compiler = Must(Compiler::Load(kDriverMajor, GetParam()));
  std::vector<Workload> workloads = {HugeArgMax()};
  for (const char* name : {"black_scholes", "haversine", "transposed_add", "rms_error",
                           "sum_rows_of_3_axis1", "sum_square_axis0"}) {
    workloads.push_back(WorkloadNamed(name, kSide));
  }
  for (const char* sum : {"sum_wide_axis1", "sum_rows_of_10_axis1", "sum_square_axis0"}) {
    workloads.push_back(WiderFold(sum, Fold::kArgMin, model::DType::kFloat64));
    workloads.push_back(WiderFold(sum, Fold::kArgMax, model::DType::kComplex128));
    workloads.push_back(WiderFold(sum, Fold::kProduct, model::DType::kComplex64));
  }

  std::set<Family> families;
  for (const Workload& workload : workloads) {
    for (const Variant& variant : VariantsOf(workload)) {
      SCOPED_TRACE(workload.name);
      families.insert(variant.family);
      const Compiled compiled =
          Must(compiler.Compile(GenerateSource(workload.program, variant), {"--ptxas-options=-v"}));

      EXPECT_THAT(compiled.image, testing::StartsWith("\177ELF"));
      EXPECT_THAT(compiled.log, HasSubstr("'sm_" + std::to_string(GetParam()) + "'"));
      EXPECT_THAT(compiled.log, HasSubstr(" 0 bytes spill stores, 0 bytes spill loads"));
      EXPECT_THAT(compiled.log, Not(ContainsRegex("[1-9][0-9]* bytes spill|warning")));
      // The math library reduces huge angles in an array of its own.
      if (workload.name != "haversine") {
        EXPECT_THAT(compiled.log, Not(ContainsRegex("[1-9][0-9]* bytes stack frame")));
      }
    }
  }
  EXPECT_EQ(families.size(), 5U);
}

std::string SourceOfUsers(const VerifiedPtr& function) {
  return SourceOf(*function, FrameOf(*function), Indexing::kNarrow);
}

TEST_P(MachineCode, OfUsersKernelsNeedsNoStack) {
  const Compiler compiler = Must(Compiler::Load(kDriverMajor, GetParam()));
  for (const VerifiedPtr& function : {NestedSums(), SumOfFirst()}) {
    const std::string log =
        Must(compiler.Compile(SourceOfUsers(function), {"--ptxas-options=-v"})).log;

    EXPECT_THAT(log, HasSubstr(" 0 bytes stack frame"));
    EXPECT_THAT(log, Not(HasSubstr("warning")));
  }
}

// With a volatile one, a warp's threads would not come together again. One through the read-only
// cache could be repeated after its value has been checked.
TEST(Ptx, OfAUsersKernelHasOnlyPlainLoads) {
  const Compiler compiler = Must(Compiler::Load(kDriverMajor, kUnknownArchitecture));
  for (const VerifiedPtr& function : {NestedSums(), SumOfFirst()}) {
    const std::string ptx = Must(compiler.Compile(SourceOfUsers(function))).image;

    EXPECT_THAT(ptx, HasSubstr("ld.global"));
    EXPECT_THAT(ptx, Not(ContainsRegex("ld\\.volatile|ld\\.global\\.nc")));
  }
}

TEST(Ptx, MovesAlignedOperandsSixteenBytesAtATime) {
  for (const char* name : {"chain", "haversine", "sum_wide_axis0"}) {
    const std::string ptx = PtxOf(name);

    EXPECT_THAT(ptx, ContainsRegex("ld\\.global\\.(v4\\..32|v2\\..64)")) << name;
    EXPECT_THAT(ptx, ContainsRegex("st\\.global\\.(v4\\..32|v2\\..64)")) << name;
  }
  for (const char* name : {"rms_error", "sum_rows_of_3_axis1"}) {
    EXPECT_THAT(PtxOf(name), ContainsRegex("ld\\.global\\.v4\\..32")) << name;
  }
}

TEST(Ptx, RoundsEachOperationAndKeepsSubnormals) {
  const std::string ptx = PtxOf("chain");

  EXPECT_THAT(ptx, HasSubstr("mul.rn.f32"));
  EXPECT_THAT(ptx, HasSubstr("div.rn.f32"));
  EXPECT_THAT(ptx, Not(ContainsRegex("fma\\.|\\.ftz|\\.approx")));
}

TEST(Variants, AreTheSameForOtherSizesAndScalars) {
  const std::vector<Workload> smaller = Workloads(kSide);
  std::vector<Workload> larger = Workloads(kSide + 192);

  for (size_t i = 0; i < smaller.size(); ++i) {
    for (model::Element& scalar : larger[i].arguments.scalars) scalar = {};
    EXPECT_TRUE(VariantsOf(smaller[i])[0] == VariantsOf(larger[i])[0]) << smaller[i].name;
  }
}

TEST(Variants, IndexIn32BitsOnlyWhereThatReaches) {
  EXPECT_FALSE(VariantsOf(WorkloadNamed("haversine", 46'272))[0].wide_index);
  EXPECT_TRUE(VariantsOf(WorkloadNamed("haversine", 46'400))[0].wide_index);
  EXPECT_TRUE(VariantsOf(HugeArgMax())[0].wide_index);
}

TEST(Compiler, RefusesAGpuOlderThanTuringAndAMissingToolkit) {
  EXPECT_THAT(Compiler::Load(kDriverMajor, 70).status().ToString(), HasSubstr("capability 7.0"));
  EXPECT_THAT(Compiler::Load(11, 75).status().ToString(), HasSubstr("libnvrtc.so.11"));
}

TEST(Compiler, HasAFingerprintForEachArchitecture) {
  EXPECT_NE(Must(Compiler::Load(kDriverMajor, 80)).fingerprint(),
            Must(Compiler::Load(kDriverMajor, 90)).fingerprint());
}

}  // namespace
}  // namespace arrayd::kernels::cuda
