// The elementwise functions that the daemon lacks, as formulas over those that it has.
#include <numbers>

#include "arrayd/functions.h"
#include "arrayd/type_info.h"
#include "client/src/kernel/traced.h"
#include "client/src/ops/apply.h"
#include "client/src/ops/parts.h"
#include "client/src/ops/ufunc_row.h"

namespace arrayd::client {
namespace {

using model::Op;
using std::numbers::ln2;
using std::numbers::log2e;
using std::numbers::pi;

// T is an array, or a number of a user's kernel.
template <class T>
using Two = std::array<T, 2>;

template <class T>
Two<T> Square(const T& a, const T& /*same*/) {
  return {a * a};
}
template <class T>
Two<T> Positive(const T& a, const T& /*same*/) {
  return {+a};
}
template <class T>
Two<T> Fabs(const T& a, const T& /*same*/) {
  return {abs(a)};
}
template <class T>
Two<T> Deg2rad(const T& a, const T& /*same*/) {
  return {a * (pi / 180)};
}
template <class T>
Two<T> Rad2deg(const T& a, const T& /*same*/) {
  return {a * (180 / pi)};
}

// An integer's is truncated, and that of 0 is 0, as in any integer division by it.
template <class T>
Two<T> Reciprocal(const T& a, const T& /*same*/) {
  return {isdtype(a.dtype(), DTypeKind::integral) ? where(abs(a) == 1, a, 0) : 1 / a};
}

// Splitting off the whole part makes whole powers exact, and keeps the product's rounding small.
template <class T>
Two<T> Exp2(const T& a, const T& /*same*/) {
  if (isdtype(a.dtype(), DTypeKind::complex_floating)) {
    return {exp(MapParts(a, [](const T& part) { return part * ln2; }))};
  }
  constexpr int kBeyondEveryRange = 2048;
  const T power = minimum(maximum(a, -kBeyondEveryRange), kBeyondEveryRange);
  const T whole = rint(power);
  return {ldexp(exp((power - whole) * ln2), whole.astype(DType::int32))};
}

// Equal operands go apart, since equal infinities have no difference.
template <class T>
Two<T> Logaddexp(const T& a, const T& b) {
  return {maximum(a, b) + where(a == b, ln2, log1p(exp(-abs(a - b))))};
}

template <class T>
Two<T> Logaddexp2(const T& a, const T& b) {
  const T gap = -abs(a - b);
  return {maximum(a, b) + where(a == b, 1, log1p(Exp2(gap, gap)[0]) * log2e)};
}

template <class T>
Two<T> Fmax(const T& a, const T& b) {
  return {where((a >= b) | isnan(b), a, b)};
}
template <class T>
Two<T> Fmin(const T& a, const T& b) {
  return {where((a <= b) | isnan(b), a, b)};
}
template <class T>
Two<T> FloatPower(const T& a, const T& b) {
  return {pow(a, b)};
}
template <class T>
Two<T> Heaviside(const T& a, const T& b) {
  return {where(a == 0, b, maximum(sign(a), 0))};
}
template <class T>
Two<T> Divmod(const T& a, const T& b) {
  return {floor_divide(a, b), a % b};
}

template <class T>
Two<T> Modf(const T& a, const T& /*same*/) {
  const T whole = trunc(a);
  return {copysign(where(isinf(a), 0, a - whole), a), whole};
}

Array Logb(const Array& a) { return ApplyOp(Op::kLogb, {a}); }
kernel::Traced Logb(const kernel::Traced& a) { return kernel::Traced::Apply(Op::kLogb, a); }

// Zeros, infinities and NaN have no finite logb, and are their own mantissa.
template <class T>
Two<T> Frexp(const T& a, const T& /*same*/) {
  const T leading = Logb(a);
  const T exponent = where(isfinite(leading), leading + 1, 0).astype(DType::int32);
  return {ldexp(a, -exponent), exponent};
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): it names a template.
#define ARRAYD_BOTH(Formula) Formula<Array>, Formula<kernel::Traced>
// clang-format off
constexpr auto kComposed = std::to_array<UfuncRow>({
    {"square",      Op::kConj,      ARRAYD_BOTH(Square)},
    {"reciprocal",  Op::kConj,      ARRAYD_BOTH(Reciprocal)},
    {"positive",    Op::kNegative,  ARRAYD_BOTH(Positive)},
    {"fabs",        Op::kCbrt,      ARRAYD_BOTH(Fabs)},
    {"exp2",        Op::kExp,       ARRAYD_BOTH(Exp2)},
    {"deg2rad",     Op::kCbrt,      ARRAYD_BOTH(Deg2rad)},
    {"rad2deg",     Op::kCbrt,      ARRAYD_BOTH(Rad2deg)},
    {"logaddexp",   Op::kHypot,     ARRAYD_BOTH(Logaddexp)},
    {"logaddexp2",  Op::kHypot,     ARRAYD_BOTH(Logaddexp2)},
    {"fmax",        Op::kMaximum,   ARRAYD_BOTH(Fmax)},
    {"fmin",        Op::kMinimum,   ARRAYD_BOTH(Fmin)},
    {"float_power", Op::kPow,       ARRAYD_BOTH(FloatPower), 1, model::DType::kFloat64},
    {"heaviside",   Op::kHypot,     ARRAYD_BOTH(Heaviside)},
    {"modf",        Op::kCbrt,      ARRAYD_BOTH(Modf), 2},
    {"frexp",       Op::kCbrt,      ARRAYD_BOTH(Frexp), 2, model::DType::kBool, model::DType::kInt32},
    {"divmod",      Op::kRemainder, ARRAYD_BOTH(Divmod), 2},
});
// clang-format on
#undef ARRAYD_BOTH

}  // namespace

std::span<const UfuncRow> ComposedUfuncs() { return kComposed; }

}  // namespace arrayd::client
