#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdlib>
#include <string>

#include "tests/kernels/device_fixture.h"

namespace arrayd::kernels::cpu {
namespace {

// Holds a whole test program to the SIMD target that ARRAYD_TEST_SIMD names.
class NarrowerTarget : public testing::Environment {
 public:
  void SetUp() override {
    const char* setting = std::getenv("ARRAYD_TEST_SIMD");
    if (setting == nullptr) return;
    const std::string name = setting;
    const int64_t supported = hwy::SupportedTargets();
    if (name == "AVX2" && (supported & HWY_AVX2) == 0) {
      GTEST_SKIP() << "this processor lacks the SIMD target AVX2";
    }
    hwy::DisableTargets(HWY_AVX3_DL | HWY_AVX3 | (name == "AVX2" ? 0 : HWY_AVX2));
    ASSERT_NE(TestDevice().info().description.find(", " + name + ", "), std::string::npos)
        << TestDevice().info().description;
  }
};

const testing::Environment* const kEnvironment = AddGlobalTestEnvironment(new NarrowerTarget);

}  // namespace
}  // namespace arrayd::kernels::cpu
