#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "tests/gpusim/random.h"
#include "tests/gpusim/selftest/simulator_fixture.h"

namespace arrayd::gpusim {
namespace {

struct InstructionCase {
  // Leaves its result in h (16 bits), r (32), d (64) or the predicate p.
  const char* ptx;
  uint64_t expected;
};

class Instructions : public SimulatorTest {
 protected:
  static uint64_t Evaluate(const std::string& ptx) {
    const CUdeviceptr out = Allocate(8);
    Ok(Execute(Load(R"(.version 9.0 .target sm_75 .address_size 64
      .visible .entry kernel(.param .u64 out) {
        .reg .b16 h, h1; .reg .b32 r, r1, r2; .reg .b64 d, d1; .reg .pred p, q;
        mov.b16 h, 0; mov.b32 r, 0; mov.b64 d, 0; mov.pred p, 0;)" +
                    ptx + R"(;
        cvt.u64.u16 d1, h; or.b64 d, d, d1; cvt.u64.u32 d1, r; or.b64 d, d, d1;
        @p or.b64 d, d, 1;
        ld.param.u64 d1, [out]; st.global.u64 [d1], d; })"),
               {}, out));
    return Download<uint64_t>(out, 1)[0];
  }

  static void Check(const std::vector<InstructionCase>& cases) {
    for (const auto& [ptx, expected] : cases) EXPECT_EQ(Evaluate(ptx), expected) << ptx;
  }
};

TEST_F(Instructions, IntegerArithmeticWrapsWidensAndCarries) {
  Check({
      {"add.s16 h, 32767, 1", 0x8000},
      {"add.sat.s32 r, 2147483647, 5", 0x7FFFFFFF},
      {"sub.sat.s32 r, -2147483647, 5", 0x80000000},
      {"mul.hi.s32 r, -2, 3", 0xFFFFFFFF},
      {"mul.hi.u32 r, -2, 3", 2},
      {"mul.hi.u64 d, -1, -1", 0xFFFFFFFFFFFFFFFE},
      {"mul.hi.s64 d, 0x4000000000000000, -8", 0xFFFFFFFFFFFFFFFE},
      {"mul.wide.s16 r, -2, 3", 0xFFFFFFFA},
      {"mad.wide.u32 d, -1, 2, 3", 0x200000001},
      {"mul24.lo.s32 r, 0x1FFFFFF, 2", 0xFFFFFFFE},
      {"div.s32 r, -7, 2", 0xFFFFFFFD},
      {"rem.s32 r, -7, 2", 0xFFFFFFFF},
      {"div.u16 h, -2, 2", 0x7FFF},
      {"div.s64 d, 0x8000000000000000, -1", 0x8000000000000000},
      {"abs.s32 r, -2147483648", 0x80000000},
      {"abs.s16 h, -5", 5},
      {"min.s16 h, -1, 1", 0xFFFF},
      {"min.u16 h, -1, 1", 1},
      {"dp4a.s32.u32 r, 0x02FF, 0x03FF, 250", 1},
      {"sad.s32 r, -3, 4, 10", 17},
      {"add.cc.u32 r1, -1, 1; addc.cc.u32 r1, -1, 0; addc.u32 r, 4, 0", 5},
      {"sub.cc.u32 r1, 0, 1; subc.cc.u32 r1, 0, 0; subc.u32 r, 4, 0", 3},
      {"mad.lo.cc.u32 r1, -1, 1, 1; madc.hi.u32 r, -1, 4, 0", 4},
      {"add.cc.u64 d1, -1, 2; addc.u64 d, d1, 7", 9},
  });
}

TEST_F(Instructions, NegAndAbsDoNotSetTheSignOfANan) {
  Check({
      {"neg.f32 r, 0f3F800000", 0xBF800000},
      {"neg.f32 r, 0f7FC00001", 0x7FFFFFFF},
      {"abs.f32 r, 0fFFC00001", 0x7FFFFFFF},
      {"abs.f64 d, 0d8000000000000000", 0},
      {"neg.f64 d, 0d7FF8000000000001", 0x7FF8000000000001},
      {"abs.f64 d, 0dFFF8000000000001", 0xFFF8000000000001},
  });
}

TEST_F(Instructions, BitOperationsFollowTheManualAtTheirEdges) {
  Check({
      {"shl.b32 r, 1, 32", 0},
      {"shl.b64 d, 1, 64", 0},
      {"shr.s32 r, -8, 99", 0xFFFFFFFF},
      {"shr.u16 h, -1, 4", 0x0FFF},
      {"shf.l.wrap.b32 r, 0x80000000, 1, 33", 3},
      {"shf.r.clamp.b32 r, 5, 7, 40", 7},
      {"popc.b32 r, -1", 32},
      {"clz.b32 r, 0", 32},
      {"clz.b64 r, 1", 63},
      {"brev.b32 r, 6", 0x60000000},
      {"bfind.s32 r, -9", 3},
      {"bfind.u32 r, 0", 0xFFFFFFFF},
      {"bfind.shiftamt.u32 r, 4", 29},
      {"fns.b32 r, 0xAAAAAAAA, 2, 2", 5},
      {"bfe.s32 r, 0xF0, 4, 4", 0xFFFFFFFF},
      {"bfe.u32 r, 0xF0000000, 28, 8", 0xF},
      {"bfi.b32 r, 0xFF, 1, 28, 8", 0xF0000001},
      {"bmsk.clamp.b32 r, 4, 40", 0xFFFFFFF0},
      {"bmsk.wrap.b32 r, 36, 40", 0xFF0},
      {"prmt.b32 r, 0x83020100, 0x07060504, 0xB417", 0xFF040107},
      {"lop3.b32 r, 0xF0, 0xCC, 0xAA, 0x6A", 0x6A},
      {"not.pred p, p", 1},
      {"mov.b64 d, {0x1111, 0x2222, -1, 0x4444}", 0x4444FFFF22221111},
      {"mov.b64 {_, r}, 0x1234567800000009", 0x12345678},
      {"{ .reg .b32 r; mov.b32 r, 9; } add.s32 r, r, 1", 1},
  });
}

TEST_F(Instructions, FloatArithmeticRoundsFlushesAndSaturatesAsAsked) {
  Check({
      {"add.rn.f32 r, 1.0, 0f30800000", 0x3F800000},
      {"add.rp.f32 r, 1.0, 0f30800000", 0x3F800001},
      {"sub.rz.f32 r, 1.0, 0f30800000", 0x3F7FFFFF},
      {"sub.rm.f32 r, 1.0, 1.0", 0x80000000},
      {"fma.rm.f64 d, -1.0, 0d3000000000000000, 1.0", 0x3FEFFFFFFFFFFFFF},
      {"fma.rn.f32 r, 0f3F800001, 0f3F800001, 0fBF800002", 0x28800000},
      {"div.rz.f32 r, 1.0, 3.0", 0x3EAAAAAA},
      {"rcp.rn.f32 r, 3.0", 0x3EAAAAAB},
      {"sqrt.rp.f32 r, 2.0", 0x3FB504F4},
      {"mul.rz.f32 r, 0f7F000000, 4.0", 0x7F7FFFFF},
      {"mul.f32 r, 0f00800000, 0.5", 0x00400000},
      {"mul.ftz.f32 r, 0f80800000, 0.5", 0x80000000},
      {"add.sat.f32 r, 0.75, 0.75", 0x3F800000},
      {"add.f32 r, 0fFFC00001, 1.0", 0x7FFFFFFF},
      {"min.f32 r, 0f7FC00000, 2.0", 0x40000000},
      {"min.f32 r, 0.0, -0.0", 0x80000000},
      {"max.f64 d, -0.0, 0.0", 0},
      {"copysign.f32 r, -1.0, 2.0", 0xC0000000},
      {"ex2.approx.f32 r, 3.0", 0x41000000},
      {"rcp.approx.ftz.f64 d, 3.0", 0x3FD5555500000000},
      {"div.approx.f32 r, 0f7F000000, 0f7F000000", 0},
      {"setp.ne.f32 p, 0f7FC00000, 1.0", 0},
      {"setp.neu.f32 p, 0f7FC00000, 1.0", 1},
      {"setp.lo.u32 p, 1, -1", 1},
      {"setp.lt.s32 q|p, 1, -1", 1},
      {"setp.eq.and.s32 p, 1, 1, !p", 1},
      {"set.gt.f32.s32 r, 2, 1", 0x3F800000},
      {"testp.subnormal.f32 p, 0f00000001", 1},
  });
}

TEST_F(Instructions, ConversionsRoundOnceAndSaturate) {
  Check({
      {"cvt.s32.s8 r, 0x180", 0xFFFFFF80},
      {"cvt.u64.s32 d, -1", 0xFFFFFFFFFFFFFFFF},
      {"cvt.u8.s32 r, -1", 0xFF},
      {"cvt.sat.u8.s32 r, 300", 0xFF},
      {"cvt.rni.s32.f32 r, 2.5", 2},
      {"cvt.rmi.s32.f64 r, -2.5", 0xFFFFFFFD},
      {"cvt.rzi.u32.f32 r, -3.0", 0},
      {"cvt.rzi.s64.f32 d, 0f7F800000", 0x7FFFFFFFFFFFFFFF},
      {"cvt.rzi.s32.f32 r, 0f7FC00000", 0},
      {"cvt.rzi.s32.f64 r, 0d7FF8000000000000", 0x80000000},
      {"cvt.rpi.f32.f32 r, -0.5", 0x80000000},
      {"cvt.rz.f32.u64 r, -1", 0x5F7FFFFF},
      {"cvt.rn.f32.s64 r, 0x1000001000000001", 0x5D800001},
      {"cvt.rp.f32.f64 r, 0d3FF0000000000001", 0x3F800001},
      {"cvt.rn.f16.f32 h, 65519.0", 0x7BFF},
      {"cvt.rn.f16.f32 h, 65520.0", 0x7C00},
      {"cvt.rz.f16.f32 h, 1000000.0", 0x7BFF},
      {"cvt.rm.f16.f32 h, -1000000.0", 0xFC00},
      {"cvt.rn.f16.f32 h, 0f33000000", 0},
      {"cvt.rp.f16.f32 h, 0f00000001", 1},
      {"cvt.rn.f16.f64 h, 0d3FF0020000000001", 0x3C01},
      {"cvt.rn.f16.s32 h, -2049", 0xE800},
      {"cvt.f32.f16 r, 0x8001", 0xB3800000},
      {"add.f16 h, 0x3C00, 0x4000", 0x4200},
      {"fma.rn.f16x2 r, 0x40003C00, 0x42004200, 0x3C003C00", 0x47004400},
      {"set.lt.f16x2.f16x2 r, 0x3C004000, 0x40003C00", 0x3C000000},
  });
}

TEST_F(Instructions, EveryHalfSurvivesARoundTripThroughFloat) {
  const std::vector<int> out = Outputs(R"(KERNEL(int* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned short half = i;
    float single;
    asm("cvt.f32.f16 %0, %1;" : "=f"(single) : "h"(half));
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(single));
    out[i] = half;
  })",
                                       {256, 256});

  for (int i = 0; i < 65536; ++i) ASSERT_EQ(out[i], (i & 0x7FFF) > 0x7C00 ? 0x7FFF : i);
}

TEST_F(Instructions, ApproximationsAreWithinAnUlpButNotCorrectlyRounded) {
  const std::vector<int> out = Outputs(R"(KERNEL(float* out) {
    asm("rcp.approx.f32 %0, %1;" : "=f"(out[threadIdx.x]) : "f"(threadIdx.x + 1.0f));
  })",
                                       {1, 256});

  int misrounded = 0;
  for (int i = 0; i < 256; ++i) {
    const int error = std::abs(out[i] - std::bit_cast<int>(1.0F / (i + 1)));
    EXPECT_LE(error, 1);
    misrounded += error;
  }
  EXPECT_GT(misrounded, 32);
}

struct MathFunction {
  // Of x and y; overloads choose the precision.
  const char* expression;
  long double (*reference)(long double x, long double y);
  // The largest errors that the CUDA Programming Guide lists, from the correctly rounded result.
  int float_ulps;
  int double_ulps;
};

#define MATH(expression, float_ulps, double_ulps)                                              \
  {#expression, [](long double x, [[maybe_unused]] long double y) { return std::expression; }, \
   float_ulps, double_ulps}

constexpr MathFunction kMath[] = {
    MATH(exp(x), 2, 1),     MATH(exp2(x), 2, 1),         MATH(expm1(x), 1, 1),
    MATH(log(x), 1, 1),     MATH(log2(x), 1, 1),         MATH(log10(x), 2, 1),
    MATH(log1p(x), 1, 1),   MATH(sin(x), 2, 2),          MATH(cos(x), 2, 2),
    MATH(tan(x), 4, 2),     MATH(asin(x), 2, 2),         MATH(acos(x), 2, 2),
    MATH(atan(x), 2, 2),    MATH(atan2(x, y), 3, 2),     MATH(sinh(x), 3, 2),
    MATH(cosh(x), 2, 1),    MATH(tanh(x), 2, 1),         MATH(asinh(x), 3, 3),
    MATH(acosh(x), 4, 3),   MATH(atanh(x), 3, 2),        MATH(pow(x, y), 4, 2),
    MATH(fmod(x, y), 0, 0), MATH(remainder(x, y), 0, 0), MATH(hypot(x, y), 3, 2),
    MATH(cbrt(x), 1, 1),    MATH(erf(x), 2, 2),          MATH(erfc(x), 4, 5),
    MATH(rint(x), 0, 0),    MATH(floor(x), 0, 0),        MATH(ceil(x), 0, 0),
    MATH(trunc(x), 0, 0),   MATH(round(x), 0, 0),        MATH(copysign(x, y), 0, 0),
    MATH(logb(x), 0, 0),    MATH(ldexp(x, -70), 0, 0),
};

class Libm : public SimulatorTest {
 protected:
  static constexpr unsigned kCount = 4096;

  // Every pair of special values, then small numbers, then numbers of every magnitude.
  template <class T>
  static std::vector<T> Inputs(bool is_second) {
    using Limits = std::numeric_limits<T>;
    const T special[] = {0,
                         -T{0},
                         1,
                         -1,
                         2,
                         -2.5,
                         Limits::infinity(),
                         -Limits::infinity(),
                         Limits::quiet_NaN(),
                         Limits::max(),
                         Limits::min(),
                         Limits::denorm_min()};
    std::vector<T> values;
    for (const T first : special) {
      for (const T second : special) values.push_back(is_second ? second : first);
    }
    for (Random random(is_second); values.size() < kCount;) {
      const int range = values.size() < kCount / 2 ? 6 : Limits::max_exponent;
      values.push_back(std::ldexp(static_cast<int64_t>(random.Next()) * T{0x1p-63},
                                  static_cast<int>(random.Below(2 * range)) - range));
    }
    return values;
  }

  template <class T>
  static bool IsWithin(T actual, T expected, int ulps) {
    if (std::isnan(expected) || std::isnan(actual))
      return std::isnan(expected) == std::isnan(actual);
    for (; ulps > 0; --ulps) actual = std::nextafter(actual, expected);
    return actual == expected && std::signbit(actual) == std::signbit(expected);
  }

  template <class T>
  static std::vector<T> OnDevice(const std::vector<std::string>& expressions) {
    std::string source = sizeof(T) == 4 ? "using T = float;" : "using T = double;";
    source += R"(KERNEL(T* out, const T* xs, const T* ys) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x, count = gridDim.x * blockDim.x;
      const T x = xs[i], y = ys[i];
      int exponent;)";
    for (const std::string& expression : expressions) {
      source += "out[i] = " + expression + "; out += count;";
    }
    const CUdeviceptr out = Allocate(expressions.size() * kCount * sizeof(T));
    Ok(Execute(Kernel(source + "}"), {kCount / 128, 128}, out, Upload(Inputs<T>(false)),
               Upload(Inputs<T>(true))));
    return Download<T>(out, expressions.size() * kCount);
  }

  template <class T>
  static void CheckDocumentedErrors() {
    std::vector<std::string> expressions;
    for (const MathFunction& function : kMath) expressions.emplace_back(function.expression);
    const std::vector<T> out = OnDevice<T>(expressions);

    const std::vector<T> xs = Inputs<T>(false);
    const std::vector<T> ys = Inputs<T>(true);
    const T* actual = out.data();
    for (const MathFunction& function : kMath) {
      const int ulps = sizeof(T) == 4 ? function.float_ulps : function.double_ulps;
      for (unsigned i = 0; i < kCount; ++i) {
        const auto expected = static_cast<T>(function.reference(xs[i], ys[i]));
        if (IsWithin(actual[i], expected, ulps)) continue;
        ADD_FAILURE() << function.expression << std::hexfloat << " at " << xs[i] << ", " << ys[i]
                      << " is " << actual[i] << ", not " << expected;
        break;
      }
      actual += kCount;
    }
  }

  template <class T>
  static void CheckExactFunctions() {
    const std::vector<T> out =
        OnDevice<T>({"x / y", "sqrt(x)", "fma(x, y, x)", "nextafter(x, y)", "frexp(x, &exponent)"});

    const std::vector<T> xs = Inputs<T>(false);
    const std::vector<T> ys = Inputs<T>(true);
    for (unsigned i = 0; i < kCount; ++i) {
      const T x = xs[i];
      const T y = ys[i];
      int exponent = 0;
      const T expected[] = {x / y, std::sqrt(x), std::fma(x, y, x), std::nextafter(x, y),
                            std::frexp(x, &exponent)};
      for (size_t f = 0; f < std::size(expected); ++f) {
        ASSERT_TRUE(IsWithin(out[f * kCount + i], expected[f], 0)) << f << " at " << x << ", " << y;
      }
    }
  }
};

TEST_F(Libm, FloatIsWithinItsDocumentedErrorOfTheHost) { CheckDocumentedErrors<float>(); }
TEST_F(Libm, DoubleIsWithinItsDocumentedErrorOfTheHost) { CheckDocumentedErrors<double>(); }

TEST_F(Libm, ExactFunctionsEqualTheHost) {
  CheckExactFunctions<float>();
  CheckExactFunctions<double>();
}

}  // namespace
}  // namespace arrayd::gpusim
