#include "tests/reference/complex_arithmetic.h"

#include <algorithm>
#include <cmath>
#include <complex>

namespace arrayd::reference {
namespace {

using model::Op;
using Complex = std::complex<long double>;

// The error allowed in each part, in roundings of the result's modulus.
constexpr int kArithmeticRoundings = 8;
constexpr int kFunctionRoundings = 16;

Complex Widen(const Value& x) { return {x.real, x.imag}; }

bool IsFinite(Complex z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }

long double FiniteModulus(Complex z) {
  return std::hypot(std::isfinite(z.real()) ? z.real() : 0, std::isfinite(z.imag()) ? z.imag() : 0);
}

Value Near(DType dtype, Complex z, long double roundings, long double least_modulus = 0) {
  const FloatFormat& format = FormatOf(dtype);
  Value result = FromFloat(dtype, z.real(), z.imag());
  const long double modulus = std::max(FiniteModulus(z), least_modulus);
  result.tolerance = static_cast<double>(std::min<long double>(
      roundings * (format.roundoff * modulus + format.smallest), format.largest));
  result.leeway = Leeway::kSignBesideNan;
  return result;
}

Value Unspecified(DType dtype) { return {.dtype = dtype, .leeway = Leeway::kAnything}; }

// Whether a finite intermediate of this size may overflow, depending on how it is computed.
bool NearOverflow(DType dtype, long double size) { return size > FormatOf(dtype).largest / 4; }

bool NearUnderflow(DType dtype, long double size) {
  return size != 0 && size < FormatOf(dtype).smallest_normal * 4;
}

// NumPy uses the school formula, without C's recovery of infinities.
Value Multiply(DType dtype, Complex a, Complex b) {
  if (NearOverflow(dtype, FiniteModulus(a) * FiniteModulus(b))) return Unspecified(dtype);
  return Near(
      dtype, {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()},
      kArithmeticRoundings);
}

// Smith's method, which also decides what infinities give.
Value Divide(DType dtype, Complex a, Complex b) {
  if (b == Complex()) return Near(dtype, {a.real() / 0.0L, a.imag() / 0.0L}, 0);
  for (const long double size : {FiniteModulus(a), FiniteModulus(b)}) {
    if (NearOverflow(dtype, size) || NearUnderflow(dtype, size)) return Unspecified(dtype);
  }
  if (std::abs(b.real()) < std::abs(b.imag())) {
    a = {a.imag(), -a.real()};
    b = {b.imag(), -b.real()};
  }
  const long double ratio = Round(dtype, b.imag() / b.real());
  const long double scale = b.real() + b.imag() * ratio;
  return Near(dtype, {(a.real() + a.imag() * ratio) / scale, (a.imag() - a.real() * ratio) / scale},
              kArithmeticRoundings);
}

Value Power(DType dtype, Complex base, Complex exponent) {
  if (exponent == Complex()) return FromFloat(dtype, 1);
  if (base == Complex()) return Near(dtype, exponent.real() > 0 ? Complex() : Complex(NAN, NAN), 0);
  if (!IsFinite(base) || !IsFinite(exponent)) return Unspecified(dtype);
  const Complex logarithm = exponent * std::log(base);
  // The rounding of the logarithm is magnified by its size.
  const long double roundings = kFunctionRoundings * (1 + std::abs(exponent) + std::abs(logarithm));
  if (NearOverflow(dtype, 4 * std::exp(std::abs(logarithm.real()))) ||
      roundings * FormatOf(dtype).roundoff > 0.01) {
    return Unspecified(dtype);
  }
  return Near(dtype, std::exp(logarithm), roundings);
}

Value Sign(DType dtype, Complex z) {
  const long double modulus = std::hypot(z.real(), z.imag());
  if (modulus == 0) return Near(dtype, {}, 0);
  if (std::isinf(z.real()) && std::isinf(z.imag())) return Near(dtype, {NAN, NAN}, 0);
  if (std::isinf(z.real())) return Near(dtype, {std::copysign(1.0L, z.real()), 0}, 0);
  if (std::isinf(z.imag())) return Near(dtype, {0, std::copysign(1.0L, z.imag())}, 0);
  if (NearOverflow(dtype, modulus) || NearUnderflow(dtype, modulus)) return Unspecified(dtype);
  return Near(dtype, {z.real() / modulus, z.imag() / modulus}, kArithmeticRoundings);
}

Value Expm1(DType dtype, Complex z) {
  const long double growth = std::exp(z.real());
  if (std::isfinite(z.real()) && NearOverflow(dtype, growth)) return Unspecified(dtype);
  const long double half_sine = std::sin(z.imag() / 2);
  return Near(dtype,
              {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
               growth * std::sin(z.imag())},
              kFunctionRoundings);
}

// NumPy adds the 1 first, so it promises no more than an absolute error near zero.
Value Log1p(DType dtype, Complex z) {
  if (NearOverflow(dtype, FiniteModulus(z))) return Unspecified(dtype);
  return Near(dtype, std::log(Complex(z.real() + 1, z.imag())), kFunctionRoundings, 1);
}

Value Modulus(DType part, Complex z) {
  Value result = FromFloat(part, std::hypot(z.real(), z.imag()));
  if (result.real != 0) result.tolerance = 4 * Ulp(part, result.real);
  return result;
}

std::optional<Complex> FunctionResult(Op op, Complex z) {
  // clang-format off
  switch (op) {
    case Op::kSqrt:  return std::sqrt(z);
    case Op::kExp:   return std::exp(z);
    case Op::kLog:   return std::log(z);
    case Op::kLog2:  return std::log(z) / std::log(2.0L);
    case Op::kLog10: return std::log(z) / std::log(10.0L);
    case Op::kSin:   return std::sin(z);
    case Op::kCos:   return std::cos(z);
    case Op::kTan:   return std::tan(z);
    case Op::kAsin:  return std::asin(z);
    case Op::kAcos:  return std::acos(z);
    case Op::kAtan:  return std::atan(z);
    case Op::kSinh:  return std::sinh(z);
    case Op::kCosh:  return std::cosh(z);
    case Op::kTanh:  return std::tanh(z);
    case Op::kAsinh: return std::asinh(z);
    case Op::kAcosh: return std::acosh(z);
    case Op::kAtanh: return std::atanh(z);
    default:         return std::nullopt;
  }
  // clang-format on
}

}  // namespace

std::optional<Value> ApplyToComplex(Op op, const Value& x, const Value& y) {
  const DType dtype = x.dtype;
  const DType part = dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  // clang-format off
  switch (op) {
    case Op::kAdd:      return FromFloat(dtype, x.real + y.real, x.imag + y.imag);
    case Op::kSubtract: return FromFloat(dtype, x.real - y.real, x.imag - y.imag);
    case Op::kNegative: return FromFloat(dtype, -x.real, -x.imag);
    case Op::kConj:     return FromFloat(dtype, x.real, -x.imag);
    case Op::kRint:     return FromFloat(dtype, std::rint(x.real), std::rint(x.imag));
    case Op::kReal:     return FromFloat(part, x.real);
    case Op::kImag:     return FromFloat(part, x.imag);
    case Op::kAbs:      return Modulus(part, Widen(x));
    case Op::kMultiply: return Multiply(dtype, Widen(x), Widen(y));
    case Op::kDivide:   return Divide(dtype, Widen(x), Widen(y));
    case Op::kPow:      return Power(dtype, Widen(x), Widen(y));
    case Op::kSign:     return Sign(dtype, Widen(x));
    case Op::kExpm1:    return Expm1(dtype, Widen(x));
    case Op::kLog1p:    return Log1p(dtype, Widen(x));
    default:            break;
  }
  // clang-format on
  const std::optional<Complex> precise = FunctionResult(op, Widen(x));
  if (!precise) return std::nullopt;
  return Near(dtype, *precise, kFunctionRoundings);
}

}  // namespace arrayd::reference
