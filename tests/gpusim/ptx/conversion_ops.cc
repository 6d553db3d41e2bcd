// mov, cvt and cvta. A conversion widens its source without loss, to a 64-bit integer or to f64,
// and then rounds once.

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/gpusim/ptx/decoder.h"
#include "tests/gpusim/ptx/float_formats.h"
#include "tests/gpusim/ptx/lanewise.h"

namespace arrayd::gpusim {
namespace {

template <class To, class From>
To Cast(From a) {
  return static_cast<To>(a);
}

template <class To, class From>
To Clamp(From a) {
  using Limits = std::numeric_limits<To>;
  if (std::cmp_less(a, Limits::min())) return Limits::min();
  return std::cmp_greater(a, Limits::max()) ? Limits::max() : static_cast<To>(a);
}

template <class To>
To ClampWholeNumber(double a, To from_nan) {
  using Limits = std::numeric_limits<To>;
  if (a != a) return from_nan;
  if (a <= static_cast<double>(Limits::min())) return Limits::min();
  return a >= static_cast<double>(Limits::max()) ? Limits::max() : static_cast<To>(a);
}

float Narrow(double a) { return Canonical(static_cast<float>(a)); }
double RoundToEven(double a) { return std::rint(a); }
double Truncate(double a) { return std::trunc(a); }
double Floor(double a) { return std::floor(a); }
double Ceiling(double a) { return std::ceil(a); }

uint64_t Append(uint64_t upper, uint64_t lower, uint64_t bits) {
  return upper << bits | (lower & ((uint64_t{1} << bits) - 1));
}
uint64_t Part(uint64_t whole, uint64_t shift) { return whole >> shift; }
uint64_t Displace(uint64_t address, uint64_t distance) { return address + distance; }

Handler Extension(Type type) {
  return ForStoredInteger(type, []<class T>(T) { return kLanewise<Cast<T, T>>; });
}

Operand Widen(Decoder& d, Type type, Operand value) {
  if (type.bits == 64) return value;
  if (type == kF16) return EmitHalfToDouble(d, value);
  return d.Compute(type == kF32 ? kLanewise<Cast<double, float>> : Extension(type), {value});
}

void IntegerToInteger(Decoder& d, Type to, Type from, Operand value) {
  if (d.Take("sat")) {
    const Handler clamp = ForStoredInteger(to, [&]<class T>(T) {
      return from.kind == Type::kSigned ? kLanewise<Clamp<T, int64_t>>
                                        : kLanewise<Clamp<T, uint64_t>>;
    });
    d.Emit(clamp, d.Destination(0), {Widen(d, from, value)});
  } else if (to.bits == 64) {
    d.Emit(Extension(from), d.Destination(0), {value});
  } else {
    d.Emit(Extension(to), d.Destination(0), {to.bits > from.bits ? Widen(d, from, value) : value});
  }
}

Handler TakeWholeRounding(Decoder& d) {
  constexpr Handler kHandlers[] = {kLanewise<RoundToEven>, kLanewise<Truncate>, kLanewise<Floor>,
                                   kLanewise<Ceiling>};
  const int choice = d.TakeOneOf({"rni", "rzi", "rmi", "rpi"});
  return choice == Decoder::kAbsent ? nullptr : kHandlers[choice];
}

void FloatToInteger(Decoder& d, Type to, Type from, Operand value) {
  const Handler round = TakeWholeRounding(d);
  if (round == nullptr) Reject("lacks a rounding modifier");
  d.Take("sat");  // It always does.
  // The manual: NaN gives 0 unless either type has 64 bits, when it gives the top bit alone.
  const uint64_t from_nan = from == kF64 || to.bits == 64 ? uint64_t{1} << (to.bits - 1) : 0;
  d.Emit(ForStoredInteger(to, []<class T>(T) { return kLanewise<ClampWholeNumber<T>>; }),
         d.Destination(0), {d.Compute(round, {Widen(d, from, value)}), d.Constant(from_nan)});
}

template <class From>
Handler WideIntegerToFloat(Type to) {
  return to == kF32 ? kLanewise<Cast<float, From>> : kLanewise<Cast<double, From>>;
}

void ToFloat(Decoder& d, Type to, Type from, Operand value, bool flushes) {
  const bool must_round = from.IsInteger() || to.bits < from.bits;
  const int rounding = must_round ? TakeRounding(d) : Decoder::kAbsent;
  if (must_round && rounding == Decoder::kAbsent) Reject("lacks a rounding modifier");

  value = Widen(d, from, value);
  Handler convert = to == kF32 ? kLanewise<Narrow> : kMove;
  if (from.IsInteger()) {
    convert = from.kind == Type::kSigned ? WideIntegerToFloat<int64_t>(to)
                                         : WideIntegerToFloat<uint64_t>(to);
  } else if (const Handler round = to == from ? TakeWholeRounding(d) : nullptr) {
    value = d.Compute(round, {value});
  }
  if (to == kF16) {
    // An integer that f64 cannot hold exactly overflows f16 anyway.
    value = d.Compute(convert, {value});
    convert = kLanewise<DoubleToHalf>;
  }
  Operand result = d.Temporary();
  SetRounding(d.Emit(convert, result, {value}), rounding);
  if (flushes && to == kF32) result = EmitFlush(d, to, result);
  if (d.Take("sat")) result = EmitSaturate(d, to, result);
  d.Emit(kMove, d.Destination(0), {result});
}

void DecodeConvert(Decoder& d) {
  const Type to = d.TakeType();
  const Type from = d.TakeType();
  for (const Type type : {to, from}) {
    if (type.kind == Type::kBits || type == kPred || type == kF16x2) {
      Reject("not defined for this type");
    }
  }
  const bool flushes = (to == kF32 || from == kF32) && d.Take("ftz");
  Operand value = d.Source(1, from);
  if (flushes && from == kF32) value = EmitFlush(d, from, value);
  if (!to.IsInteger()) {
    ToFloat(d, to, from, value, flushes);
  } else if (from.IsInteger()) {
    IntegerToInteger(d, to, from, value);
  } else {
    FloatToInteger(d, to, from, value);
  }
}

void DecodeMove(Decoder& d) {
  const Type type = d.TakeType();
  const std::vector<Operand> parts = d.Destinations(0);
  const int source_count = d.Syntax(1).terms.size();
  const int count = std::max<int>(parts.size(), source_count);
  if (count == 1) {
    d.Emit(kMove, parts[0], {d.Source(1, type)});
    return;
  }
  if (type.kind != Type::kBits || (count != 2 && count != 4)) Reject("cannot pack or unpack this");
  const int part_bits = type.bits / count;
  if (parts.size() > 1) {
    const Operand whole = d.Source(1, type);
    for (int i = 0; i < count; ++i) {
      d.Emit(kLanewise<Part>, parts[i], {whole, d.Constant(i * part_bits)});
    }
    return;
  }
  const std::vector<Operand> sources = d.Sources(1, {Type::kBits, part_bits});
  Operand upper = sources.back();
  for (int i = count - 2; i >= 0; --i) {
    const Operand joined = i == 0 ? parts[0] : d.Temporary();
    d.Emit(kLanewise<Append>, joined, {upper, sources[i], d.Constant(part_bits)});
    upper = joined;
  }
}

void DecodeConvertAddress(Decoder& d) {
  const bool from_generic = d.Take("to");
  const Space space = d.TakeSpace();
  if (space == Space::kGeneric) Reject("lacks a state space");
  d.RequireType({Type::kUnsigned, 64});
  const uint64_t distance = space == Space::kGlobal || space == Space::kConst ? 0 : kGenericWindows;
  d.Emit(kLanewise<Displace>, d.Destination(0),
         {d.Source(1, kB64), d.Constant(from_generic ? -distance : distance)});
}

}  // namespace

bool DecodeConversion(Decoder& d) {
  if (d.Is("mov")) {
    DecodeMove(d);
  } else if (d.Is("cvt")) {
    DecodeConvert(d);
  } else if (d.Is("cvta")) {
    DecodeConvertAddress(d);
  } else {
    return false;
  }
  return true;
}

}  // namespace arrayd::gpusim
