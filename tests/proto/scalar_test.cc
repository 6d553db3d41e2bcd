#include "proto/model/scalar.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "proto/model/dtype.h"
#include "tests/proto/failure.h"
#include "tests/proto/layouts.h"

namespace arrayd::model {
namespace {

using enum DType;
using enum ErrorKind;

template <class T>
T Stored(const Scalar& scalar, DType dtype) {
  T value;
  std::memcpy(&value, ToElement(scalar, dtype).value().bytes.data(), sizeof value);
  return value;
}

double HalfValue(uint16_t bits) {
  return std::get<double>(FromElement(reinterpret_cast<const std::byte*>(&bits), kFloat16).value);
}

TEST(Promote, GivesTheNarrowestDTypeThatHoldsBoth) {
  const std::array<DType, 3> cases[] = {{kBool, kUInt8, kUInt8},
                                        {kInt8, kUInt8, kInt16},
                                        {kInt32, kUInt16, kInt32},
                                        {kInt8, kUInt64, kFloat64},
                                        {kUInt8, kFloat16, kFloat16},
                                        {kInt16, kFloat16, kFloat32},
                                        {kInt32, kFloat32, kFloat64},
                                        {kInt16, kComplex64, kComplex64},
                                        {kFloat64, kComplex64, kComplex128}};
  for (const auto& [a, b, promoted] : cases) {
    EXPECT_EQ(Promote(a, b), promoted);
    EXPECT_EQ(Promote(b, a), promoted);
  }
}

TEST(CanCast, SafeKeepsValuesAndSameKindMayNarrow) {
  EXPECT_TRUE(CanCastSafely(kInt64, kFloat64));
  EXPECT_FALSE(CanCastSafely(kUInt8, kInt8));
  EXPECT_FALSE(CanCastSafely(kInt8, kUInt64));
  EXPECT_TRUE(CanCastSameKind(kUInt64, kInt8));
  EXPECT_TRUE(CanCastSameKind(kFloat64, kFloat16));
  EXPECT_FALSE(CanCastSameKind(kInt8, kUInt64));
  EXPECT_FALSE(CanCastSameKind(kComplex64, kFloat64));
}

TEST(Scalar, WeakIntegerIsUnsignedOnlyBeyondInt64) {
  EXPECT_EQ(DefaultType({uint64_t{5}}), kInt64);
  EXPECT_EQ(DefaultType({uint64_t{1} << 63}), kUInt64);
  EXPECT_EQ(DefaultType({2.0, kFloat16}), kFloat16);
}

TEST(Scalar, WeakNumberMustFitAnInteger) {
  EXPECT_EQ(Stored<int8_t>({int64_t{-128}}, kInt8), -128);
  EXPECT_EQ(Stored<uint8_t>({255.9}, kUInt8), 255);
  EXPECT_EQ(Stored<uint8_t>({-0.5}, kUInt8), 0);
  EXPECT_TRUE(Fails(ToElement({int64_t{128}}, kInt8), kOverflow, "128 is out of bounds for int8"));
  EXPECT_TRUE(Fails(ToElement({int64_t{-1}}, kUInt64), kOverflow, "-1"));
  EXPECT_TRUE(Fails(ToElement({0x1p63}, kInt64), kOverflow, "int64"));
  EXPECT_TRUE(Fails(ToElement({HUGE_VAL}, kInt32), kOverflow, "inf"));
  EXPECT_TRUE(Fails(ToElement({std::nan("")}, kInt32), kValue, "nan"));
}

TEST(Scalar, WeakComplexConvertsOnlyToComplexAndBool) {
  const Scalar i{std::complex<double>(0, 1)};
  EXPECT_EQ(Stored<std::complex<float>>(i, kComplex64), std::complex<float>(0, 1));
  EXPECT_EQ(Stored<uint8_t>(i, kBool), 1);
  EXPECT_TRUE(Fails(ToElement(i, kFloat64), kType, "(0+1j) is complex"));
}

TEST(Scalar, TypedIntegerWrapsAndTypedFloatSaturates) {
  EXPECT_EQ(Stored<int8_t>({int64_t{300}, kInt64}, kInt8), 44);
  EXPECT_EQ(Stored<int64_t>({0x1p63, kFloat64}, kInt64), std::numeric_limits<int64_t>::max());
  EXPECT_EQ(Stored<int16_t>({-HUGE_VAL, kFloat32}, kInt16), -32768);
  EXPECT_EQ(Stored<uint64_t>({-5.0, kFloat64}, kUInt64), 0);
  EXPECT_EQ(Stored<int32_t>({std::nan(""), kFloat64}, kInt32), 0);
  EXPECT_EQ(Stored<double>({std::complex<double>(2, 3), kComplex64}, kFloat64), 2);
}

TEST(Scalar, TypedValueIsFirstStoredInItsOwnDType) {
  EXPECT_EQ(Stored<double>({0.1, kFloat32}, kFloat64), static_cast<double>(0.1F));
  EXPECT_TRUE(Fails(ToElement({int64_t{300}, kInt8}, kInt64), kOverflow, "int8"));
}

TEST(Scalar, AnyNonzeroByteIsTrue) {
  const std::byte byte{2};
  EXPECT_EQ(FromElement(&byte, kBool), (Scalar{true, kBool}));
}

TEST(Float16, HasTheLimitsOfIeee754) {
  EXPECT_EQ(HalfValue(0x0001), 0x1p-24);
  EXPECT_EQ(HalfValue(0xbc00), -1);
  EXPECT_EQ(HalfValue(0x7bff), 65504);
  EXPECT_EQ(HalfValue(0x7c00), HUGE_VAL);
  EXPECT_TRUE(std::isnan(HalfValue(Stored<uint16_t>({std::nan("")}, kFloat16))));
  EXPECT_EQ(Stored<uint16_t>({65519.9}, kFloat16), 0x7bff);
  EXPECT_EQ(Stored<uint16_t>({65520.0}, kFloat16), 0x7c00);
  EXPECT_EQ(Stored<uint16_t>({-0.0}, kFloat16), 0x8000);
}

TEST(Float16, EveryValueRoundTripsAndEveryTieGoesToEven) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const double tie = (HalfValue(bits) + HalfValue(bits + 1)) / 2;

    ASSERT_EQ(Stored<uint16_t>({HalfValue(bits)}, kFloat16), bits);
    ASSERT_EQ(Stored<uint16_t>({tie}, kFloat16), bits + bits % 2);
    ASSERT_EQ(Stored<uint16_t>({std::nextafter(tie, HUGE_VAL)}, kFloat16), bits + 1);
  }
}

}  // namespace
}  // namespace arrayd::model
