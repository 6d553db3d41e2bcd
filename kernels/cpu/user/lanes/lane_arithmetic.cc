#include "kernels/cpu/user/lanes/lane_arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "kernels/cpu/loops/op_loops.h"
#include "kernels/cpu/user/lanes/lane_division.h"

namespace arrayd::kernels::cpu::user {
namespace {

using model::DType;
using model::Op;
using enum model::Op;
using Kind = Instruction::Kind;
using Target = Form::Target;

// See Instruction::toll. The remainder of 1e308 by 1e-308 takes microseconds.
constexpr int kVectorToll = 1;
constexpr int kMathToll = 8;
constexpr int kScalarToll = 200;

bool IsComplex(DType dtype) { return PartsOf(dtype) == 2; }
uint64_t TopBit(DType dtype) { return uint64_t{1} << (BitsIn(dtype) - 1); }
bool IsHeldAsItIs(DType dtype) { return dtype != DType::kBool && HeldAs(dtype) == dtype; }

Instruction CallOf(Loop loop) { return {.kind = Kind::kCall, .toll = kVectorToll, .loop = loop}; }

Instruction CallOf(Op op, DType dtype, bool is_for_one_element) {
  using enum OpLoop::Family;
  OpLoop found = FindOpLoop(op, dtype);
  if (found.family == kDivision && is_for_one_element) found = {FindScalarLoop(op, dtype), kScalar};
  const bool is_bounded = found.family == kMath || (found.family == kDivision && !IsFloat(dtype));
  return {.kind = Kind::kCall,
          .toll = found.family == kVector ? kVectorToll
                  : is_bounded            ? kMathToll
                                          : kScalarToll,
          .takes_whole_block = found.family != kMath && found.family != kScalar,
          .loop = found.loop};
}

// Of a modest power of two.
std::optional<double> ExactInverse(std::optional<uint64_t> bits, DType dtype) {
  if (!bits) return std::nullopt;
  const double number = dtype == DType::kFloat64
                            ? std::bit_cast<double>(*bits)
                            : std::bit_cast<float>(static_cast<uint32_t>(*bits));
  constexpr int kMostExponent = 100;
  int exponent = 0;
  const bool is_exact = std::frexp(number, &exponent) == 0.5 && std::abs(exponent) < kMostExponent;
  return is_exact ? std::optional(1 / number) : std::nullopt;
}

template <class Part>
void JoinParts(int64_t count, std::byte* out, const Source& re, const Source& im, const Source&) {
  const std::byte* first = re.data;
  const std::byte* second = im.data;
  for (; count > 0; count -= kBlock, first += re.block_step, second += im.block_step) {
    std::array<Part, kBlock> parts[2];
    std::array<Part, 2 * kBlock> joined;
    std::memcpy(&parts[0], first, sizeof(parts[0]));
    std::memcpy(&parts[1], second, sizeof(parts[1]));
    for (int i = 0; i < kBlock; ++i) {
      joined[2 * i] = parts[0][i];
      joined[2 * i + 1] = parts[1][i];
    }
    std::memcpy(out, &joined, sizeof(joined));
    out += sizeof(joined);
  }
}

}  // namespace

Held LaneArithmetic::Apply(Op op, DType dtype, const HeldInputs& in) {
  if (op == kWhere) {
    Held chosen;
    for (int i = 0; i < PartsOf(dtype); ++i) chosen[i] = b_.Where(in[0][0], in[1][i], in[2][i]);
    return chosen;
  }
  const ValueId a = in[0][0];
  const ValueId b = in[1][0];
  const DType result = model::ResultType(op, dtype);
  if (IsComplex(dtype)) {
    if (const std::optional<Held> found = ApplyToComplex(op, dtype, in[0], in[1])) return *found;
  } else if (op == kConj || op == kReal || (!IsFloat(dtype) && op >= kFloor && op <= kTrunc)) {
    return in[0];
  } else if (op == kImag || (!IsFloat(dtype) && op >= kIsnan && op <= kIsfinite)) {
    return b_.Number(HeldAs(result), op == kIsfinite ? 1 : 0);
  } else if (dtype == DType::kBool) {
    return ApplyToBools(op, a, b);
  } else if (op == kPow && b == b_.Number(HeldAs(dtype), 2)) {
    return Apply(kMultiply, dtype, {in[0], in[0]});
  } else if (IsComparison(op)) {
    return Compare(op, HeldAs(dtype), a, b);
  } else if (!IsFloat(dtype)) {
    const ValueId found = ApplyToIntegers(op, HeldAs(dtype), a, b);
    if (found != kNoValue) return Wrap(found, dtype);
  } else if (const ValueId found = ApplyToFloats(op, dtype, a, b); found != kNoValue) {
    return found;
  }
  return Call(CallOf(op, dtype, b_.target() != Target::kLoops && !Varies(in)), dtype, result, in);
}

ValueId LaneArithmetic::Not(ValueId a) {
  return b_.Apply(kBitwiseXor, DType::kBool, a, b_.Number(DType::kBool, 1));
}

ValueId LaneArithmetic::AndNot(ValueId a, ValueId b) {
  return b_.Apply(kGreater, DType::kBool, a, b);
}

ValueId LaneArithmetic::Compare(Op op, DType dtype, ValueId a, ValueId b) {
  if (op == kGreater) return Compare(kLess, dtype, b, a);
  if (op == kGreaterEqual) return Compare(kLessEqual, dtype, b, a);
  if (b_.target() != Target::kAvx2 || IsFloat(dtype) || IsSigned(dtype)) {
    return b_.Apply(op, dtype, a, b);
  }
  // AVX2 orders only signed integers.
  if (op == kLess || op == kLessEqual) {
    a = b_.ApplyToBits(kBitwiseXor, a, b_.Constant(dtype, TopBit(dtype)));
    b = b_.ApplyToBits(kBitwiseXor, b, b_.Constant(dtype, TopBit(dtype)));
  }
  return b_.Apply(op, dtype == DType::kUInt64 ? DType::kInt64 : DType::kInt32, a, b);
}

ValueId LaneArithmetic::ApplyToBools(Op op, ValueId a, ValueId b) {
  const auto apply = [&](Op bitwise) { return b_.Apply(bitwise, DType::kBool, a, b); };
  // clang-format off
  switch (op) {
    case kAdd: case kMaximum: case kLogicalOr: case kBitwiseOr:        return apply(kBitwiseOr);
    case kMultiply: case kMinimum: case kLogicalAnd: case kBitwiseAnd: return apply(kBitwiseAnd);
    case kNotEqual: case kLogicalXor: case kBitwiseXor:                return apply(kBitwiseXor);
    case kLogicalNot: case kBitwiseInvert:                             return Not(a);
    case kEqual:        return Not(apply(kBitwiseXor));
    case kGreater:      return AndNot(a, b);
    case kLess:         return AndNot(b, a);
    case kLessEqual:    return Not(AndNot(a, b));
    case kGreaterEqual: return Not(AndNot(b, a));
    default:            return a;  // Only abs is left.
  }
  // clang-format on
}

ValueId LaneArithmetic::ApplyToIntegers(Op op, DType dtype, ValueId a, ValueId b) {
  switch (op) {
    case kAdd:
    case kSubtract:
    case kMultiply:
    case kBitwiseAnd:
    case kBitwiseOr:
    case kBitwiseXor:
    case kBitwiseLeftShift:
    case kBitwiseRightShift:
      return b_.Apply(op, dtype, a, b);
    case kBitwiseInvert:
      return b_.Apply(kBitwiseXor, dtype, a, b_.Number(dtype, -1));
    case kNegative:
      return b_.Apply(kSubtract, dtype, b_.Number(dtype, 0), a);
    case kAbs:
      if (!IsSigned(dtype)) return a;
      return ApplyToIntegers(kMaximum, dtype, a, ApplyToIntegers(kNegative, dtype, a, b));
    case kMaximum:
      return b_.Where(Compare(kLess, dtype, a, b), b, a);
    case kMinimum:
      return b_.Where(Compare(kLess, dtype, a, b), a, b);
    case kFloorDivide:
    case kRemainder:
      if (const ValueId found = DivideByConstant(b_, op, dtype, a, b); found != kNoValue) {
        return found;
      }
      return IsScalar(a) && IsScalar(b) ? b_.Apply(op, dtype, a, b) : kNoValue;
    default:
      return kNoValue;
  }
}

ValueId LaneArithmetic::ApplyToFloats(Op op, DType dtype, ValueId a, ValueId b) {
  const auto sign = [&] { return b_.Constant(dtype, TopBit(dtype)); };
  const auto size = [&] {
    return b_.ApplyToBits(kBitwiseAnd, a, b_.Constant(dtype, TopBit(dtype) - 1));
  };
  switch (op) {
    case kDivide:
      if (const std::optional<double> inverse = ExactInverse(b_.ConstantOf(b), dtype)) {
        return b_.Apply(kMultiply, dtype, a, b_.Number(dtype, *inverse));
      }
      [[fallthrough]];
    case kAdd:
    case kSubtract:
    case kMultiply:
    case kMaximum:
    case kMinimum:
      return b_.Apply(op, dtype, a, b);
    case kSqrt:
    case kFloor:
    case kCeil:
    case kTrunc:
    case kRint:
      return b_.Apply(op, dtype, a);
    case kNegative:
      return b_.ApplyToBits(kBitwiseXor, a, sign());
    case kAbs:
      return size();
    case kCopysign: {
      const ValueId magnitude = size();
      return b_.ApplyToBits(kBitwiseOr, magnitude, b_.ApplyToBits(kBitwiseAnd, b, sign()));
    }
    case kIsnan:
      return Compare(kNotEqual, dtype, a, a);
    case kIsinf:
    case kIsfinite:
      return Compare(op == kIsinf ? kEqual : kLess, dtype, size(),
                     b_.Number(dtype, std::numeric_limits<double>::infinity()));
    default:
      return kNoValue;
  }
}

std::optional<Held> LaneArithmetic::ApplyToComplex(Op op, DType dtype, const Held& a,
                                                   const Held& b) {
  const DType part = model::RealPart(dtype);
  const auto real = [&](Op real_op, ValueId x, ValueId y = kNoValue) {
    return Apply(real_op, part, {x, y})[0];
  };
  switch (op) {
    case kAdd:
    case kSubtract:
    case kNegative:
      return Held{real(op, a[0], b[0]), real(op, a[1], b[1])};
    case kMultiply:
      return Held{real(kSubtract, real(op, a[0], b[0]), real(op, a[1], b[1])),
                  real(kAdd, real(op, a[0], b[1]), real(op, a[1], b[0]))};
    case kConj:
      return Held{a[0], real(kNegative, a[1])};
    case kReal:
    case kImag:
      return a[op == kReal ? 0 : 1];
    case kAbs:
      return real(kHypot, a[0], a[1]);
    case kEqual:
    case kNotEqual:
      return ApplyToBools(op == kEqual ? kBitwiseAnd : kBitwiseOr, real(op, a[0], b[0]),
                          real(op, a[1], b[1]));
    case kPow: {
      const bool cubes = b[0] == b_.Number(part, 3);
      const ValueId zero = b_.Number(part, 0);
      if (b[1] != zero || !(cubes || b[0] == b_.Number(part, 2))) return std::nullopt;
      // As scalar::ComplexPower does.
      Held power = Apply(kMultiply, dtype, {a, a});
      if (cubes) power = Apply(kMultiply, dtype, {a, power});
      return Apply(kWhere, dtype, {Convert(a, dtype, DType::kBool), power, Held{zero, zero}});
    }
    default:
      return std::nullopt;
  }
}

Held LaneArithmetic::Convert(const Held& x, DType from, DType to) {
  if (from == to) return x;
  if (IsComplex(from) || IsComplex(to)) {
    const auto convert = [&](ValueId part) {
      return Convert(part, model::RealPart(from), model::RealPart(to))[0];
    };
    const ValueId re = convert(x[0]);
    if (!IsComplex(from)) return {re, b_.Number(HeldAs(to), 0)};
    if (to == DType::kBool) return ApplyToBools(kBitwiseOr, re, convert(x[1]));
    return {re, IsComplex(to) ? convert(x[1]) : kNoValue};
  }
  if (!model::IsHalf(from) && !model::IsHalf(to)) {
    if (const ValueId found = ConvertReal(x[0], from, to); found != kNoValue) return found;
  }
  return Call(CallOf(FindCastLoop(from, to)), from, to, {x});
}

ValueId LaneArithmetic::ConvertReal(ValueId x, DType from, DType to) {
  const DType held = HeldAs(from);
  if (to == DType::kBool) return Compare(kNotEqual, held, x, b_.Number(held, 0));
  if (from == DType::kBool) return b_.Where(x, b_.Number(HeldAs(to), 1), b_.Number(HeldAs(to), 0));
  if (IsFloat(from)) return IsFloat(to) ? b_.Cast(x, from, to) : ToInteger(x, from, to);
  if (IsFloat(to)) return ToFloat(x, held, to);
  // A divisor that is written as a plain number stays a constant.
  if (const std::optional<uint64_t> bits = b_.ConstantOf(x);
      bits && *bits < TopBit(from) && *bits < TopBit(to)) {
    return b_.Constant(HeldAs(to), *bits);
  }
  return Wrap(BitsIn(held) == BitsIn(HeldAs(to)) ? x : b_.Cast(x, held, HeldAs(to)), to);
}

ValueId LaneArithmetic::ToFloat(ValueId x, DType from, DType to) {
  if (b_.target() != Target::kAvx2 || from == DType::kInt32) return b_.Cast(x, from, to);
  if (to != DType::kFloat64) return kNoValue;
  if (from == DType::kUInt32) return ToFloat(b_.Cast(x, from, DType::kUInt64), DType::kUInt64, to);
  // Each half becomes the last bits of a large float, and only the sum of the two rounds.
  constexpr DType kWord = DType::kUInt64;
  const uint64_t bias = IsSigned(from) ? uint64_t{1} << 31 : 0;
  const ValueId top = b_.Apply(kBitwiseRightShift, kWord, x, b_.Constant(kWord, 32));
  const ValueId bottom = b_.Apply(kBitwiseAnd, kWord, x, b_.Constant(kWord, 0xffffffff));
  const ValueId high =
      b_.ApplyToBits(kBitwiseXor, b_.Constant(to, std::bit_cast<uint64_t>(0x1p84) | bias), top);
  const ValueId low = b_.ApplyToBits(kBitwiseOr, b_.Number(to, 0x1p52), bottom);
  const double excess = 0x1p84 + 0x1p52 + (IsSigned(from) ? 0x1p63 : 0);
  return b_.Apply(kAdd, to, b_.Apply(kSubtract, to, high, b_.Number(to, excess)), low);
}

ValueId LaneArithmetic::ToInteger(ValueId x, DType from, DType to) {
  if (to != DType::kInt32 && to != DType::kInt64) return kNoValue;
  if (b_.target() == Target::kLoops) return b_.Cast(x, from, to);
  if (to == DType::kInt64 && from == DType::kFloat32) {
    return ToInteger(b_.Cast(x, from, DType::kFloat64), DType::kFloat64, to);
  }
  const double bound = std::ldexp(1, BitsIn(to) - 1);
  ValueId whole = kNoValue;
  if (to == DType::kInt64 && b_.target() == Target::kAvx2) {
    const ValueId lowest = b_.Number(from, -bound);
    whole = TruncateInHalves(b_.Where(Compare(kLess, from, x, lowest), lowest, x));
  } else {
    whole = b_.Cast(x, from, to);  // The lowest integer for whatever does not fit.
  }
  const ValueId beyond =
      b_.Where(Compare(kEqual, from, x, x), b_.Constant(to, TopBit(to) - 1), b_.Constant(to, 0));
  return b_.Where(Compare(kLess, from, x, b_.Number(from, bound)), whole, beyond);
}

// A small whole number lies in the last bits of its sum with the anchor.
ValueId LaneArithmetic::TruncateInHalves(ValueId x) {
  constexpr DType kReal = DType::kFloat64;
  constexpr DType kWord = DType::kInt64;
  const auto times = [&](ValueId value, double factor) {
    return b_.Apply(kMultiply, kReal, value, b_.Number(kReal, factor));
  };
  const ValueId anchor = b_.Number(kReal, 0x1.8p52);
  const ValueId whole = b_.Apply(kTrunc, kReal, x);
  const ValueId high = b_.Apply(kFloor, kReal, times(whole, 0x1p-32));
  const ValueId low = b_.Apply(kSubtract, kReal, whole, times(high, 0x1p32));
  const ValueId top = b_.Apply(kBitwiseLeftShift, kWord, b_.Apply(kAdd, kReal, high, anchor),
                               b_.Constant(kWord, 32));
  const ValueId bottom = b_.Apply(kSubtract, kWord, b_.Apply(kAdd, kReal, low, anchor), anchor);
  return b_.Apply(kAdd, kWord, top, bottom);
}

ValueId LaneArithmetic::Wrap(ValueId x, DType dtype) {
  if (IsHeldAsItIs(dtype)) return x;
  constexpr DType kHeld = DType::kInt32;
  const uint64_t top = TopBit(dtype);
  const ValueId kept = b_.Apply(kBitwiseAnd, kHeld, x, b_.Constant(kHeld, 2 * top - 1));
  if (!IsSigned(dtype)) return kept;
  const ValueId sign = b_.Constant(kHeld, top);
  return b_.Apply(kSubtract, kHeld, b_.Apply(kBitwiseXor, kHeld, kept, sign), sign);
}

bool LaneArithmetic::Varies(const HeldInputs& in) const {
  const auto varies = [&](ValueId part) { return part != kNoValue && b_[part].is_varying(); };
  return std::ranges::any_of(in, [&](const Held& x) { return varies(x[0]) || varies(x[1]); });
}

Held LaneArithmetic::Call(Instruction call, DType from, DType to, HeldInputs in) {
  for (size_t i = 0; i < in.size() && in[i][0] != kNoValue; ++i) {
    for (ValueId& part : in[i].parts) {
      // What waiting lanes hold could send the whole block down a slow path.
      if (part != kNoValue && b_[part].is_varying() && mask_ != kNoValue &&
          call.toll > kVectorToll) {
        part = b_.Where(mask_, part, b_.Number(HeldAs(from), 1));
      }
    }
    call.in[i] = ToMemory(in[i], from, Varies(in));
  }
  return FromMemory(b_.Compute(call, {.dtype = to, .is_raw = !IsHeldAsItIs(to)}), to);
}

ValueId LaneArithmetic::CallSimple(Loop loop, const Value& result, const Held& in) {
  Instruction call = CallOf(loop);
  call.in = {in[0], in[1], kNoValue};
  return b_.Compute(call, result);
}

ValueId LaneArithmetic::ToMemory(Held x, DType dtype, bool is_varying) {
  if (IsHeldAsItIs(dtype)) return x[0];
  if (dtype == DType::kBool) x[0] = ConvertReal(x[0], dtype, ElementStream::kHeldBool);
  if (is_varying) x[0] = b_.WithReach(x[0], Value::Reach::kVarying);
  const Loop loop = dtype == DType::kComplex64    ? JoinParts<uint32_t>
                    : dtype == DType::kComplex128 ? JoinParts<uint64_t>
                                                  : FindCastLoop(DType::kInt32, StoredAs(dtype));
  return CallSimple(loop, {.dtype = dtype, .is_raw = true}, x);
}

Held LaneArithmetic::FromMemory(ValueId raw, DType dtype) {
  if (IsHeldAsItIs(dtype)) return raw;
  const auto call = [&](Loop loop, DType held) { return CallSimple(loop, {held}, raw); };
  if (IsComplex(dtype)) {
    return {call(FindVectorLoop(kReal, dtype), HeldAs(dtype)),
            call(FindVectorLoop(kImag, dtype), HeldAs(dtype))};
  }
  const ValueId wide = call(FindCastLoop(StoredAs(dtype), DType::kInt32), DType::kInt32);
  return dtype == DType::kBool ? ConvertReal(wide, DType::kInt32, dtype) : wide;
}

}  // namespace arrayd::kernels::cpu::user
