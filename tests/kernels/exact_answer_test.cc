// Answers that leave no room for the error that the reference allows. tests/python sweeps far more
// of them, but only on the best SIMD target.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <vector>

#include "tests/kernels/kernel_trial.h"
#include "tests/reference/gtest_support.h"

namespace arrayd::kernels {
namespace {

using enum model::Op;
using model::DType;
using model::Op;
using reference::Array;
using Row = std::vector<long double>;  // The operands, and then the answer.

constexpr long double kPi = std::numbers::pi_v<long double>;

class ExactAnswers : public testing::TestWithParam<DType> {
 protected:
  static std::string Check(Op op, const std::vector<Row>& rows) {
    const reference::Shape shape = {std::ssize(rows)};
    std::vector<Array> columns;
    for (size_t i = 0; i < rows[0].size(); ++i) {
      std::vector<reference::Value> values;
      values.reserve(rows.size());
      for (const Row& row : rows) values.push_back(reference::FromFloat(GetParam(), row[i]));
      columns.emplace_back(GetParam(), shape, values);
    }
    const Array answers = columns.back();
    columns.pop_back();

    KernelTrial trial(shape);
    std::vector<int> loads;
    loads.reserve(columns.size());
    for (const Array& column : columns) loads.push_back(trial.Load(column));
    trial.Store(trial.Apply(op, loads));
    const std::string faults = trial.Run();
    return faults +
           Differences(answers, Array::FromBytes(GetParam(), shape, trial.stored()), columns);
  }
};
INSTANTIATE_TEST_SUITE_P(Kernel, ExactAnswers, testing::Values(DType::kFloat32, DType::kFloat64),
                         reference::NameOfDType);

TEST_P(ExactAnswers, OfSineAndCosineAtTheirPeaksAreOne) {
  std::vector<Row> sines;
  std::vector<Row> cosines;
  for (int turns = -60; turns <= 60; ++turns) {
    const long double peak = turns % 2 == 0 ? 1 : -1;
    sines.push_back({(turns + 0.5L) * kPi, peak});
    cosines.push_back({turns * kPi, peak});
    cosines.push_back({turns * 1e-10L, 1});
  }

  EXPECT_NO_FAULTS(Check(kSin, sines));
  EXPECT_NO_FAULTS(Check(kCos, cosines));
}

TEST_P(ExactAnswers, OfPowersAndTheirInversesAreWhole) {
  std::vector<Row> powers;
  std::vector<Row> binary;
  std::vector<Row> decimal;
  for (int k = -120; k <= 120; ++k) binary.push_back({std::ldexp(1.0L, k), 1.0L * k});
  for (int k = -30; k <= 30; ++k) decimal.push_back({std::pow(10.0L, k), 1.0L * k});
  const long double limit = GetParam() == DType::kFloat32 ? 0x1p24L : 0x1p53L;
  for (int base = 2; base < 500; ++base) {
    for (int k = 0; std::pow(1.0L * base, k) < limit; ++k) {
      powers.push_back({1.0L * base, 1.0L * k, std::pow(1.0L * base, k)});
    }
  }

  EXPECT_NO_FAULTS(Check(kPow, powers));
  EXPECT_NO_FAULTS(Check(kLog2, binary));
  EXPECT_NO_FAULTS(Check(kLog10, decimal));
  EXPECT_NO_FAULTS(Check(kExp, {{0, 1}, {1, std::numbers::e_v<long double>}}));
}

TEST_P(ExactAnswers, OfRightTrianglesAreWholeAtAnyScale) {
  std::vector<Row> triangles;
  const long double tiny = GetParam() == DType::kFloat32 ? 0x1p-149L : 0x1p-1074L;
  for (const long double unit : {1.0L, 0x1p100L, tiny}) {
    for (int m = 1; m < 40; ++m) {
      for (int n = 0; n < m; ++n) {
        triangles.push_back({(m * m - n * n) * unit, 2 * m * n * unit, (m * m + n * n) * unit});
      }
    }
  }

  EXPECT_NO_FAULTS(Check(kHypot, triangles));
}

TEST_P(ExactAnswers, OfDiagonalsAreEighthsOfATurn) {
  EXPECT_NO_FAULTS(Check(kAtan, {{1, kPi / 4}, {-1, -kPi / 4}}));
  EXPECT_NO_FAULTS(Check(kAtan2, {{3, 3, kPi / 4}, {-3, 3, -kPi / 4}, {3, -3, 3 * kPi / 4}}));
}

}  // namespace
}  // namespace arrayd::kernels
