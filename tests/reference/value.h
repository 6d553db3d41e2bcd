#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "proto/model/dtype.h"

// The oracle that judges the back ends and the daemon. It shares their enums and nothing else.
namespace arrayd::reference {

using model::DType;
using Wide = __int128;

// What a right answer may differ in, besides Value::tolerance. Each allows those before it.
enum class Leeway : uint8_t {
  kNone,
  kSignOfZero,
  kSignBesideNan,  // C leaves open the sign of a complex part whose other part is NaN.
  kAnyNan,         // Any complex number with a NaN part.
  kAnything,       // NumPy's own answer varies with the machine, or it has none.
};

// One element of any dtype.
struct Value {
  Wide integer = 0;  // For bools and integers.
  double real = 0;   // For floats and complex numbers.
  double imag = 0;
  double tolerance = 0;  // How far each finite part of a right answer may lie from this one.
  DType dtype = DType::kBool;
  Leeway leeway = Leeway::kNone;
};

bool IsExact(DType dtype);  // Bool or an integer.
bool IsComplex(DType dtype);
Wide Lowest(DType exact);
Wide Highest(DType exact);

// Of the parts of a float or complex dtype.
struct FloatFormat {
  int digits;  // Binary ones.
  double smallest_normal;
  double smallest;
  double largest;
  double roundoff;  // The largest relative error of one rounding.
};
const FloatFormat& FormatOf(DType inexact);
double Round(DType inexact, long double x);
double Ulp(DType inexact, long double x);

// Both convert as a cast does: integers wrap, and a float saturates, with NaN giving 0.
Value FromInteger(DType dtype, Wide integer);
Value FromFloat(DType dtype, long double real, long double imag = 0);
Value FromBool(bool truth);
Value Cast(const Value& value, DType dtype);

bool IsTrue(const Value& value);
bool HasNan(const Value& value);

Value Decode(DType dtype, const std::byte* bytes);
void Encode(const Value& value, std::byte* bytes);

// Whether `actual` is a right answer. All NaNs are alike.
bool Accepts(const Value& expected, const Value& actual);

std::string ToString(const Value& value);

}  // namespace arrayd::reference
