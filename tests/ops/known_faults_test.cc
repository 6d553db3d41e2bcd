// Faults that users have met in other array libraries. The answers are NumPy's.
#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/ops/ops_fixture.h"
#include "tests/ops/twin.h"
#include "tests/reference/gtest_support.h"
#include "tests/reference/samples.h"

namespace arrayd::ops {
namespace {

using enum model::DType;
using enum model::Op;
using reference::Listed;
using reference::Ramp;

constexpr Slice kBackwards = {.step = -1};

class KnownFault : public testing::Test {
 protected:
  Array Of(model::DType dtype, const std::vector<long double>& values) {
    return Upload(session_, Listed(dtype, values));
  }

  // The shape is that of the list unless it is given.
  static std::string Holds(const Array& actual, model::DType dtype,
                           const std::vector<long double>& values,
                           const std::optional<Shape>& shape = {}) {
    return Compare(actual, Listed(dtype, values).Reshape(shape.value_or(Shape(values.size()))));
  }

  Session session_ = Connect();
};

TEST_F(KnownFault, AViewOfAnInnerBlockKeepsItsStrides) {
  const Twin block = Twin::Dense(session_, Ramp(kFloat32, {6, 7})).Slice(0, 1, 4).Slice(1, 2, 4);
  const Twin same = {block.actual.view(DType::float32), block.expected};

  EXPECT_NO_FAULTS(same.Compare());
  EXPECT_NO_FAULTS(CheckFunction(kAdd, {same, Input::Weak(reference::FromInteger(kInt64, 1))}));
  EXPECT_NO_FAULTS(Compare(block.actual.view(DType::int32),
                           reference::Array::FromBytes(kInt32, {4, 4}, block.expected.Bytes())));
}

TEST_F(KnownFault, ACopyOfAFortranArrayKeepsItsElementsInPlace) {
  const reference::Array ramp = Ramp(kFloat64, {3, 5});
  const Array columns = Upload(session_, ramp, Order::fortran);

  EXPECT_NO_FAULTS(Compare(columns.copy(), ramp));
  EXPECT_NO_FAULTS(Compare(columns.copy(Order::fortran), ramp));
  EXPECT_NO_FAULTS(Compare(columns.astype(DType::float32), ramp.Cast(kFloat32)));
  EXPECT_NO_FAULTS(Compare(columns.reshape({-1}), ramp.Reshape({15})));
  EXPECT_NO_FAULTS(Compare(columns.reshape({-1}, Order::fortran), ramp.Transpose().Reshape({15})));
}

TEST_F(KnownFault, ThePositionOfAnExtremeIsCountedInRowOrder) {
  const reference::Array data =
      Listed(kInt32, {5, 9, 4, 6, 0, 7, 8, 3, 2, 9, 0, 1}).Reshape({3, 4});
  const Array columns = Upload(session_, data, Order::fortran);
  const Array transposed = Upload(session_, data).transpose();

  EXPECT_EQ(columns.argmax().item<int64_t>(), 1);
  EXPECT_EQ(columns.argmin().item<int64_t>(), 4);
  EXPECT_EQ(transposed.argmax().item<int64_t>(), 3);
  EXPECT_EQ(transposed.argmin().item<int64_t>(), 1);
  EXPECT_NO_FAULTS(Holds(columns.argmax(0), kInt64, {0, 0, 1, 0}));
}

TEST_F(KnownFault, AReshapeOfASliceKeepsItsOffset) {
  const Array cube = Upload(session_, Ramp(kFloat32, {63})).slice(Slice{3}).reshape({3, 4, 5});
  const Array corner = cube.slice(Slice{1}, Slice{0, 2}, Slice{1, 4});
  const std::vector<long double> values = {25, 26, 27, 30, 31, 32, 45, 46, 47, 50, 51, 52};

  EXPECT_NO_FAULTS(Holds(corner, kFloat32, values, Shape(2, 2, 3)));
  EXPECT_NO_FAULTS(Holds(corner * 2, kFloat32, {50, 52, 54, 60, 62, 64, 90, 92, 94, 100, 102, 104},
                         Shape(2, 2, 3)));
  EXPECT_NO_FAULTS(Holds(corner.reshape({4, 3}), kFloat32, values, Shape(4, 3)));
}

TEST_F(KnownFault, AnInPlaceSumReadsNothingThatItHasOverwritten) {
  const Twin matrix = Twin::Dense(session_, Ramp(kInt64, {257, 257}));
  const Twin line = Twin::Dense(session_, Ramp(kInt64, {70'001}));
  const Twin tail = line.Slice(0, 1, 70'000);

  EXPECT_NO_FAULTS(CheckFunction(kAdd, {matrix, matrix.Transpose()}, matrix));
  EXPECT_NO_FAULTS(CheckFunction(kAdd, {tail, line.Slice(0, 0, 70'000)}, tail));
  EXPECT_NO_FAULTS(line.Compare());
}

TEST_F(KnownFault, AReversedArrayCanBeStoredIntoItself) {
  const Array line = Upload(session_, Ramp(kInt32, {100'003}));

  line.copy_from(line.slice(kBackwards) + 1);

  EXPECT_NO_FAULTS(Compare(line, Ramp(kInt32, {100'004}).Slice(0, 100'003, 100'003, -1)));
}

TEST_F(KnownFault, AnElementThatWasReadOutIgnoresLaterWrites) {
  const Array line = Upload(session_, Ramp(kFloat64, {6}));

  const Array picked = line.slice(4);
  line.slice(4, ellipsis).fill(-50);
  const Array first = line.slice(0);
  const Array second = line.slice(1);
  line.slice(0, ellipsis).copy_from(second);
  line.slice(1, ellipsis).copy_from(first);

  EXPECT_EQ(picked.item<double>(), 5);
  EXPECT_NO_FAULTS(Holds(line, kFloat64, {2, 1, 3, 4, -50, 6}));
}

TEST_F(KnownFault, OnlyAFloat64OperandWidensFloat32) {
  const Array x = Of(kFloat32, {1, 2, 3});
  const Array narrow = Of(kFloat32, {1.5}).reshape({});
  const Array wide = Of(kFloat64, {1.5}).reshape({});

  EXPECT_NO_FAULTS(Holds((x + 0.5) * 1.5, kFloat32, {2.25, 3.75, 5.25}));
  EXPECT_NO_FAULTS(Holds(x * (narrow * 4.0), kFloat32, {6, 12, 18}));
  EXPECT_NO_FAULTS(Holds(x * Scalar(1.5, DType::float32) + 1, kFloat32, {2.5, 4, 5.5}));
  EXPECT_NO_FAULTS(Holds(x * (wide * 4.0), kFloat64, {6, 12, 18}));
}

TEST_F(KnownFault, AChainOfCastsIsNotReusedForAnotherInputType) {
  for (const auto& [dtype, last] :
       {std::pair(kUInt8, 255.0), std::pair(kInt8, -1.0), std::pair(kUInt16, 65535.0),
        std::pair(kInt16, -1.0), std::pair(kUInt32, 4294967295.0)}) {
    const Array x = Upload(session_, Listed(kInt64, {3, 40, 127, -2}).Cast(dtype));

    const Array out = x.astype(DType::int64).astype(DType::float64) + 1;

    EXPECT_EQ(out.slice(3).item<double>(), last);
    EXPECT_NO_FAULTS(Holds(out, kFloat64, {4, 41, 128, last}));
  }
}

TEST_F(KnownFault, AFusedWriteThroughAReversedSliceCoversAllOfIt) {
  const Array x = Upload(session_, Ramp(kFloat32, {9}));
  const Array line = session_.ones({9}, DType::float32);
  const Array grid = session_.zeros({3, 3}, DType::float32);

  line.slice(kBackwards) += x.slice(kBackwards) * 4 - 1;
  grid.slice(kBackwards, kBackwards).copy_from(x.reshape({3, 3}).slice(kBackwards) * 2 + 1);

  EXPECT_NO_FAULTS(Holds(line, kFloat32, {4, 8, 12, 16, 20, 24, 28, 32, 36}));
  EXPECT_NO_FAULTS(Holds(grid, kFloat32, {7, 5, 3, 13, 11, 9, 19, 17, 15}, Shape(3, 3)));
}

TEST_F(KnownFault, AnExpressionMayHaveHundredsOfInputs) {
  std::vector<double> expected(20);
  const auto branch = [&](int first, int sign) {
    Array total = session_.zeros({4, 5});
    for (int k = first; k < first + 150; ++k) {
      std::vector<double> row(5);
      std::vector<double> matrix(20);
      for (int i = 0; i < 20; ++i) {
        row[i % 5] = (i % 5 + 1) * k;
        matrix[i] = i + 1 + k;
        expected[i] += sign * row[i % 5] * matrix[i];
      }
      total = total + session_.from_host(row) * session_.from_host(matrix, {4, 5});
    }
    return total;
  };

  const Array minuend = branch(1, 1);
  const Array difference = minuend - branch(500, -1);

  EXPECT_EQ(difference.to_vector<double>(), expected);
}

TEST_F(KnownFault, ArithmeticWorksOnEmptyArrays) {
  const Array none = Of(kFloat32, {});
  const Array flat = session_.zeros({3, 0}, DType::int32);

  EXPECT_NO_FAULTS(Holds(none * none, kFloat32, {}));
  EXPECT_NO_FAULTS(Holds(-none + 0, kFloat32, {}));
  EXPECT_NO_FAULTS(Holds(none.copy(), kFloat32, {}));
  EXPECT_NO_FAULTS(Holds(none < 1, kBool, {}));
  EXPECT_NO_FAULTS(Holds(flat + none, kFloat64, {}, Shape(3, 0)));
  EXPECT_NO_FAULTS(Holds(flat.transpose(), kInt32, {}, Shape(0, 3)));
}

TEST_F(KnownFault, ReducingAnAxisOfLengthOneLeavesTheOthers) {
  const Array row = Upload(session_, Ramp(kInt64, {1, 6}));

  EXPECT_NO_FAULTS(Compare(row.sum(0), Ramp(kInt64, {6})));
  EXPECT_NO_FAULTS(Compare(row.transpose().sum(1), Ramp(kInt64, {6})));
  EXPECT_NO_FAULTS(Compare(row.prod(0), Ramp(kInt64, {6})));
  EXPECT_NO_FAULTS(Compare(row.mean(0), Ramp(kFloat64, {6})));
}

TEST_F(KnownFault, IntegersDivideToFloats) {
  const Array top = Of(kInt32, {1, 7, -9, 30});
  const Array bottom = Of(kInt32, {4, 2, 8, -16});

  EXPECT_NO_FAULTS(Holds(top / bottom, kFloat64, {0.25, 3.5, -1.125, -1.875}));
  EXPECT_NO_FAULTS(Holds(top / 8, kFloat64, {0.125, 0.875, -1.125, 3.75}));
  EXPECT_NO_FAULTS(Holds(3 / bottom, kFloat64, {0.75, 1.5, 0.375, -0.1875}));
}

TEST_F(KnownFault, AUInt64AboveTheSignedRangeStaysPositive) {
  constexpr long double kBig = 0x3p62;
  const Scalar big(uint64_t{3} << 62, DType::uint64);
  const Array values = Of(kInt64, {-4096, 0, 0x1p40});

  EXPECT_NO_FAULTS(Holds(values + big, kFloat64, {kBig - 4096, kBig, kBig + 0x1p40}));
  EXPECT_NO_FAULTS(
      Holds(values - session_.full({}, big), kFloat64, {-kBig - 4096, -kBig, 0x1p40 - kBig}));
  EXPECT_NO_FAULTS(Holds(Of(kUInt64, {0, 1, 7}) + big, kUInt64, {kBig, kBig + 1, kBig + 7}));
}

TEST_F(KnownFault, ArithmeticOnBoolsHasNumPysTypes) {
  const Array p = Of(kBool, {0, 1, 0, 1});
  const Array q = Of(kBool, {0, 0, 1, 1});

  EXPECT_NO_FAULTS(Holds(pow(p, q), kInt8, {1, 1, 0, 1}));
  EXPECT_NO_FAULTS(Holds(p + q, kBool, {0, 1, 1, 1}));
  EXPECT_NO_FAULTS(Holds(p * q, kBool, {0, 0, 0, 1}));
  EXPECT_NO_FAULTS(Holds((p + q).astype(DType::int32), kInt32, {0, 1, 1, 1}));
  EXPECT_NO_FAULTS(Holds(p + 1, kInt64, {1, 2, 1, 2}));
  EXPECT_EQ(p.sum().item<int64_t>(), 2);
  EXPECT_TRUE(p.max().item<bool>());
}

TEST_F(KnownFault, IntegerDivisionRoundsDown) {
  const Array a = Of(kInt8, {-11, 11, -11, 11, -12, 125, -128});
  const Array b = Of(kInt8, {4, -4, -4, 4, 4, -30, 3});

  EXPECT_NO_FAULTS(Holds(floor_divide(a, b), kInt8, {-3, -3, 2, 2, -3, -5, -43}));
  EXPECT_NO_FAULTS(Holds(a % b, kInt8, {1, -1, -3, 3, 0, -25, 1}));
  EXPECT_NO_FAULTS(Holds(floor_divide(a, 4), kInt8, {-3, 2, -3, 2, -3, 31, -32}));
  EXPECT_NO_FAULTS(
      Holds(floor_divide(a.astype(DType::int64), -8), kInt64, {1, -2, 1, -2, 1, -16, 16}));
}

TEST_F(KnownFault, IntegerPowersAreExact) {
  const Array small = session_.arange(-15, 16, 10, DType::int32);

  EXPECT_NO_FAULTS(Holds(pow(small, 2), kInt32, {225, 25, 25, 225}));
  EXPECT_NO_FAULTS(Holds(pow(small, 7), kInt32, {-170859375, -78125, 78125, 170859375}));
  EXPECT_NO_FAULTS(Holds(pow(Of(kInt64, {3, -7, 11, 0}), Of(kInt64, {39, 21, 18, 0})), kInt64,
                         {4052555153018976267, -558545864083284007, 5559917313492231481, 1}));
}

TEST_F(KnownFault, ThePositionOfAnExtremeIsThatOfTheFirstNan) {
  const reference::Array data = Ramp(kFloat32, {3, 2000});
  for (const int at : {1999, 2700, 3500}) data[at].real = NAN;
  const Array a = Upload(session_, data);

  EXPECT_NO_FAULTS(Holds(a.argmax(1), kInt64, {1999, 700, 1999}));
  EXPECT_NO_FAULTS(Holds(a.argmin(1), kInt64, {1999, 700, 0}));
  EXPECT_EQ(a.argmax().item<int64_t>(), 1999);
  EXPECT_NO_FAULTS(Holds(a.max(1), kFloat32, {NAN, NAN, 6000}));
  EXPECT_TRUE(std::isnan(a.min().item<float>()));
}

TEST_F(KnownFault, AZeroRemainderHasTheSignOfTheDivisor) {
  const Array a =
      Of(kFloat32, {6, -6, 0, -0.0}).broadcast_to({10, 4}).reshape({40}).slice(Slice{0, 37});

  EXPECT_EQ(signbit(a % 2.0).to_vector<bool>(), std::vector(37, false));
  EXPECT_EQ(signbit(a % -2.0).to_vector<bool>(), std::vector(37, true));
  EXPECT_EQ(signbit(a.slice(Slice{.step = 3}) % -2.0).to_vector<bool>(), std::vector(13, true));
}

TEST_F(KnownFault, WholePowersOfComplexNumbersHaveNoNoise) {
  using Numbers = std::vector<std::complex<double>>;
  const Array z = session_.from_host(Numbers{-3, {0, 2}, -0.5, 0});

  EXPECT_EQ(pow(z, 2).to_vector<Numbers::value_type>(), (Numbers{9, -4, 0.25, 0}));
  EXPECT_NO_FAULTS(Holds(imag(pow(z, 2)) == 0, kBool, {1, 1, 1, 1}));
  EXPECT_NO_FAULTS(Holds(imag(pow(z, 4)) == 0, kBool, {1, 1, 1, 1}));
  EXPECT_NO_FAULTS(Holds(pow(z, 0), kComplex128, {1, 1, 1, 1}));
}

TEST_F(KnownFault, Float16ReductionsNeitherStallNorOverflow) {
  const Array halves = Upload(session_, Listed(kFloat16, {0.5}).BroadcastTo({24'000}));
  const Array threes = Upload(session_, Listed(kFloat16, {3}).BroadcastTo({80'000}));

  EXPECT_NO_FAULTS(Holds(halves.sum(), kFloat16, {12'000}, Shape()));
  EXPECT_NO_FAULTS(Holds(halves.mean(), kFloat16, {0.5}, Shape()));
  EXPECT_NO_FAULTS(Holds(threes.mean(), kFloat16, {3}, Shape()));
}

TEST_F(KnownFault, ARangeThatCountsDownHasTheRightLength) {
  EXPECT_NO_FAULTS(Holds(session_.arange(4, 3, -1), kInt64, {4}));
  EXPECT_NO_FAULTS(Holds(session_.arange(20, 3, -4), kInt64, {20, 16, 12, 8, 4}));
  EXPECT_NO_FAULTS(Holds(session_.arange(2, 9, -1), kInt64, {}));
  EXPECT_NO_FAULTS(Holds(session_.arange(7, 7, -1), kInt64, {}));
  EXPECT_NO_FAULTS(Holds(session_.arange(1.0, -0.1, -0.25), kFloat64, {1, 0.75, 0.5, 0.25, 0}));
}

}  // namespace
}  // namespace arrayd::ops
