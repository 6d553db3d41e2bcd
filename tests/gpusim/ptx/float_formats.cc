#include "tests/gpusim/ptx/float_formats.h"

#include <algorithm>
#include <cfenv>

#include "tests/gpusim/ptx/lanewise.h"

namespace arrayd::gpusim {
namespace {

constexpr uint16_t kHalfSign = 0x8000;
constexpr uint16_t kHalfInfinity = 0x7C00;
constexpr uint16_t kHalfNan = 0x7FFF;
constexpr int kHalfFractionBits = 10;
constexpr int kHalfLeastExponent = -14;

// The call through a pointer keeps the compiler from moving arithmetic across the mode changes.
void RunRounded(Warp& warp, const Instruction& in, LaneMask lanes) {
  std::fesetround(in.rounding);
  in.rounded(warp, in, lanes);
  std::fesetround(FE_TONEAREST);
}

template <class T>
T Saturate(T x) {
  return x > 0 ? std::min<T>(x, 1) : 0;
}

uint16_t SaturateHalf(uint16_t x) { return DoubleToHalf(Saturate(HalfToDouble(x))); }
uint16_t FlushHalf(uint16_t x) { return (x & kHalfInfinity) == 0 ? x & kHalfSign : x; }
double FlushDouble(double x) { return std::fabs(x) < 0x1p-1022 ? std::copysign(0.0, x) : x; }
uint32_t UpperHalf(uint32_t pair) { return pair >> 16; }
uint32_t HalfPair(uint16_t lower, uint16_t upper) { return uint32_t{upper} << 16 | lower; }

}  // namespace

double HalfToDouble(uint16_t half) {
  const int exponent = (half & kHalfInfinity) >> kHalfFractionBits;
  const int fraction = half & 0x3FF;
  if (exponent == 31 && fraction != 0) return NAN;
  const double magnitude = exponent == 31  ? INFINITY
                           : exponent == 0 ? fraction * 0x1p-24
                                           : (fraction + 1024) * 0x1p-25 * (1 << exponent);
  return half & kHalfSign ? -magnitude : magnitude;
}

uint16_t DoubleToHalf(double x) {
  if (std::isnan(x)) return kHalfNan;
  const uint16_t sign = std::signbit(x) ? kHalfSign : 0;
  if (std::isinf(x)) return sign | kHalfInfinity;
  // Just under 2^16, a value goes to infinity or to the largest half as the mode has an overflow
  // do.
  x = std::clamp(x, -65535.0, 65535.0);
  const int exponent = x == 0 ? kHalfLeastExponent : std::max(std::ilogb(x), kHalfLeastExponent);
  const double units = std::fabs(std::nearbyint(std::ldexp(x, kHalfFractionBits - exponent)));
  return sign | (((exponent - kHalfLeastExponent) << kHalfFractionBits) + static_cast<int>(units));
}

int TakeRounding(Decoder& d) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const int choice = d.TakeOneOf({"rn", "rz", "rm", "rp"});
  return choice == Decoder::kAbsent ? choice : kModes[choice];
}

void SetRounding(Instruction& step, int mode) {
  if (mode == Decoder::kAbsent || mode == FE_TONEAREST) return;
  step.rounding = mode;
  step.rounded = std::exchange(step.run, RunRounded);
}

Operand EmitFlush(Decoder& d, Type type, Operand value) {
  if (type == kF16) return d.Compute(kLanewise<FlushHalf>, {value});
  return d.Compute(type == kF32 ? kLanewise<Flush> : kLanewise<FlushDouble>, {value});
}

Operand EmitSaturate(Decoder& d, Type type, Operand value) {
  if (type == kF16) return d.Compute(kLanewise<SaturateHalf>, {value});
  return d.Compute(ForFloat(type, []<class T>(T) { return kLanewise<Saturate<T>>; }), {value});
}

Operand EmitHalfToDouble(Decoder& d, Operand half) {
  return d.Compute(kLanewise<HalfToDouble>, {half});
}

Operand EmitUpperHalf(Decoder& d, Operand pair) { return d.Compute(kLanewise<UpperHalf>, {pair}); }

void EmitHalfPair(Decoder& d, Operand dst, Operand lower, Operand upper) {
  d.Emit(kLanewise<HalfPair>, dst, {lower, upper});
}

}  // namespace arrayd::gpusim
