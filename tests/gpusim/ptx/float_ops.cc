// Floating-point arithmetic. f16 is computed in f64, where one more rounding changes no result.

#include <array>
#include <cmath>

#include "tests/gpusim/ptx/decoder.h"
#include "tests/gpusim/ptx/float_formats.h"
#include "tests/gpusim/ptx/lanewise.h"

namespace arrayd::gpusim {
namespace {

template <class T>
struct Exact {
  static T Add(T a, T b) { return Canonical(a + b); }
  static T Subtract(T a, T b) { return Canonical(a - b); }
  static T Multiply(T a, T b) { return Canonical(a * b); }
  static T Divide(T a, T b) { return Canonical(a / b); }
  static T MultiplyAdd(T a, T b, T c) { return Canonical(std::fma(a, b, c)); }
  static T Reciprocal(T a) { return Canonical(1 / a); }
  static T SquareRoot(T a) { return Canonical(std::sqrt(a)); }
  // Neither changes a NaN's sign as asked: f32 gives the canonical NaN, and f64 the operand.
  static T Absolute(T a) { return std::isnan(a) ? NanFrom(a) : std::fabs(a); }
  static T Negate(T a) { return std::isnan(a) ? NanFrom(a) : -a; }
  static T NanFrom(T nan) { return sizeof(T) == sizeof(float) ? Canonical(nan) : nan; }
  static T CopySign(T sign, T magnitude) { return std::copysign(magnitude, sign); }
  // A NaN loses to a number, and -0 is less than +0.
  static T Minimum(T a, T b) {
    return Canonical(std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b);
  }
  static T Maximum(T a, T b) {
    return Canonical(std::isnan(b) || a > b || (a == b && std::signbit(b)) ? a : b);
  }
};

// Either neighbour of an inexact result: within every bound in the manual, but not correctly
// rounded. Exact results stay exact, as libm relies on.
float Roughly(double exact) {
  const auto nearest = static_cast<float>(exact);
  if (nearest == exact || !std::isnormal(nearest) || Random(ToBits(exact)).OneIn(2)) {
    return Canonical(nearest);
  }
  const float other = std::nextafter(nearest, exact > nearest ? INFINITY : -INFINITY);
  return std::isnormal(other) ? other : nearest;
}

// For the functions whose error bound is absolute.
float RoughlyInFixedPoint(double exact) {
  return Roughly(std::nearbyint(exact * 0x1p23) * 0x1p-23);
}

float RoughReciprocal(float a) { return Roughly(1.0 / a); }
float RoughSquareRoot(float a) { return Roughly(std::sqrt(double{a})); }
float RoughInverseRoot(float a) { return Roughly(1 / std::sqrt(double{a})); }
float RoughExp2(float a) { return Roughly(std::exp2(double{a})); }
float RoughLog2(float a) { return RoughlyInFixedPoint(std::log2(double{a})); }
float RoughSine(float a) { return RoughlyInFixedPoint(std::sin(double{a})); }
float RoughCosine(float a) { return RoughlyInFixedPoint(std::cos(double{a})); }
float RoughTanh(float a) { return Roughly(std::tanh(double{a}) * (1 - 0x1p-13 / (1 + a * a))); }
float RoughQuotient(float a, float b) { return Roughly(double{a} / b); }
float FastQuotient(float a, float b) {
  return std::fabs(b) > 0x1p126F ? Canonical(a * std::copysign(0.0F, b)) : RoughQuotient(a, b);
}

// The f64 seeds of Newton iterations read and write only the upper word.
double UpperWord(double a) {
  return FromBits<double>(a != a ? 0x7FFFFFFF00000000 : ToBits(a) & 0xFFFFFFFF00000000);
}
double SeedReciprocal(double a) { return UpperWord(1 / UpperWord(a)); }
double SeedInverseRoot(double a) { return UpperWord(1 / std::sqrt(UpperWord(a))); }
double InverseRoot(double a) { return 1 / std::sqrt(a); }
double Exp2(double a) { return std::exp2(a); }
double Tanh(double a) { return std::tanh(a); }

enum class Rounds : uint8_t { kNever, kOptionally, kAlways };

struct Operation {
  std::string_view mnemonic;
  // The modifier that selects this row, if any.
  std::string_view variant;
  int arity;
  Rounds rounds;
  // Null where the type has no such operation. `f16` works on f64 values.
  Handler f32;
  Handler f64;
  Handler f16;
};

template <auto kSingle, auto kDouble>
constexpr Operation ExactRow(std::string_view mnemonic, int arity, Rounds rounds, bool has_f16) {
  return {mnemonic,
          "",
          arity,
          rounds,
          kLanewise<kSingle>,
          kLanewise<kDouble>,
          has_f16 ? kLanewise<kDouble> : nullptr};
}

using F = Exact<float>;
using D = Exact<double>;

constexpr Operation kOperations[] = {
    {"div", "approx", 2, Rounds::kNever, kLanewise<FastQuotient>},
    {"div", "full", 2, Rounds::kNever, kLanewise<RoughQuotient>},
    {"rcp", "approx", 1, Rounds::kNever, kLanewise<RoughReciprocal>, kLanewise<SeedReciprocal>},
    {"sqrt", "approx", 1, Rounds::kNever, kLanewise<RoughSquareRoot>},
    {"rsqrt", "approx", 1, Rounds::kNever, kLanewise<RoughInverseRoot>, kLanewise<InverseRoot>},
    {"ex2", "approx", 1, Rounds::kNever, kLanewise<RoughExp2>, nullptr, kLanewise<Exp2>},
    {"tanh", "approx", 1, Rounds::kNever, kLanewise<RoughTanh>, nullptr, kLanewise<Tanh>},
    {"lg2", "approx", 1, Rounds::kNever, kLanewise<RoughLog2>},
    {"sin", "approx", 1, Rounds::kNever, kLanewise<RoughSine>},
    {"cos", "approx", 1, Rounds::kNever, kLanewise<RoughCosine>},
    ExactRow<F::Add, D::Add>("add", 2, Rounds::kOptionally, true),
    ExactRow<F::Subtract, D::Subtract>("sub", 2, Rounds::kOptionally, true),
    ExactRow<F::Multiply, D::Multiply>("mul", 2, Rounds::kOptionally, true),
    ExactRow<F::MultiplyAdd, D::MultiplyAdd>("fma", 3, Rounds::kAlways, true),
    ExactRow<F::MultiplyAdd, D::MultiplyAdd>("mad", 3, Rounds::kAlways, false),
    ExactRow<F::Divide, D::Divide>("div", 2, Rounds::kAlways, false),
    ExactRow<F::Reciprocal, D::Reciprocal>("rcp", 1, Rounds::kAlways, false),
    ExactRow<F::SquareRoot, D::SquareRoot>("sqrt", 1, Rounds::kAlways, false),
    ExactRow<F::Absolute, D::Absolute>("abs", 1, Rounds::kNever, true),
    ExactRow<F::Negate, D::Negate>("neg", 1, Rounds::kNever, true),
    ExactRow<F::CopySign, D::CopySign>("copysign", 2, Rounds::kNever, false),
    ExactRow<F::Minimum, D::Minimum>("min", 2, Rounds::kNever, false),
    ExactRow<F::Maximum, D::Maximum>("max", 2, Rounds::kNever, false),
};

// One operation on scalars, with the steps that its modifiers add before and after.
struct ScalarSteps {
  void Emit(Decoder& d, Operand dst, std::array<Operand, 3> sources) const {
    for (int i = 0; i < arity; ++i) {
      if (flushes) sources[i] = EmitFlush(d, type, sources[i]);
      if (type == kF16) sources[i] = EmitHalfToDouble(d, sources[i]);
    }
    const bool is_last = !flushes && !saturates && type != kF16;
    Operand result = is_last ? dst : d.Temporary();
    SetRounding(d.Emit(handler, result, {sources[0], sources[1], sources[2]}), rounding);
    if (is_last) return;
    if (type == kF16) result = d.Compute(kLanewise<DoubleToHalf>, {result});
    if (flushes) result = EmitFlush(d, type, result);
    if (saturates) result = EmitSaturate(d, type, result);
    d.Emit(kMove, dst, {result});
  }

  Type type;
  Handler handler;
  int arity;
  int rounding;
  bool flushes;
  bool saturates;
};

ScalarSteps TakeModifiers(Decoder& d, const Operation& operation, Type type) {
  ScalarSteps steps{type, operation.f32, operation.arity, Decoder::kAbsent};
  if (type != kF32) steps.handler = type == kF64 ? operation.f64 : operation.f16;
  if (operation.rounds != Rounds::kNever) {
    const bool is_given =
        type == kF16 ? d.Take("rn") : (steps.rounding = TakeRounding(d)) != Decoder::kAbsent;
    if (!is_given && operation.rounds == Rounds::kAlways) Reject("lacks a rounding modifier");
    steps.saturates = type != kF64 && d.Take("sat");
  }
  steps.flushes = (type != kF64 || operation.variant == "approx") && d.Take("ftz");
  if (type == kF64 && steps.flushes && d.Is("rsqrt")) steps.handler = kLanewise<SeedInverseRoot>;
  return steps;
}

void DecodeOperation(Decoder& d, const Operation& operation) {
  const Type type = d.TakeType();
  const ScalarSteps steps = TakeModifiers(d, operation, type == kF16x2 ? kF16 : type);
  std::array<Operand, 3> sources;
  for (int i = 0; i < operation.arity; ++i) sources[i] = d.Source(i + 1, type);
  if (type != kF16x2) {
    steps.Emit(d, d.Destination(0), sources);
    return;
  }
  const Operand lower = d.Temporary();
  const Operand upper = d.Temporary();
  steps.Emit(d, lower, sources);
  for (int i = 0; i < operation.arity; ++i) sources[i] = EmitUpperHalf(d, sources[i]);
  steps.Emit(d, upper, sources);
  EmitHalfPair(d, d.Destination(0), lower, upper);
}

}  // namespace

bool DecodeFloat(Decoder& d) {
  for (const Operation& operation : kOperations) {
    if (d.Is(operation.mnemonic) && (operation.variant.empty() || d.Take(operation.variant))) {
      DecodeOperation(d, operation);
      return true;
    }
  }
  return false;
}

}  // namespace arrayd::gpusim
