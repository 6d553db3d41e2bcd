#include <bit>

#include "kernels/cpu/compiled/step_assembler.h"

namespace arrayd::kernels::cpu {
namespace {

using model::DType;
using model::Op;
using Xbyak::Xmm;

// The predicates that integer and float comparisons share, and the one that finds a NaN.
enum Predicate : uint8_t { kEqual = 0, kLess = 1, kLessEqual = 2, kUnordered = 3, kNotEqual = 4 };
// With the flag for an inexact result left alone.
enum Rounding : uint8_t { kNearest = 8, kDown = 9, kUp = 10, kTowardsZero = 11 };
// The truth table of vpternlog for the complement of its last operand.
constexpr uint8_t kNotLast = 0x55;

bool IsFloat(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kFloat64; }
bool IsSigned(DType dtype) { return model::KindOf(dtype) == model::Kind::kSigned; }

uint64_t One(DType dtype) {
  if (!IsFloat(dtype)) return 1;
  return dtype == DType::kFloat64 ? std::bit_cast<uint64_t>(1.0) : std::bit_cast<uint32_t>(1.0F);
}

}  // namespace

bool StepAssembler::Holds(DType dtype) {
  return dtype == DType::kBool || IsFloat(dtype) ||
         (model::IsInteger(dtype) && model::SizeOf(dtype) >= 4);
}

uint8_t StepAssembler::PredicateOf(Op op) {
  if (op == Op::kLess || op == Op::kLessEqual) return op == Op::kLess ? kLess : kLessEqual;
  return op == Op::kEqual ? kEqual : kNotEqual;
}

uint8_t StepAssembler::RoundingOf(Op op) {
  if (op == Op::kFloor || op == Op::kCeil) return op == Op::kFloor ? kDown : kUp;
  return op == Op::kTrunc ? kTowardsZero : kNearest;
}

Xmm StepAssembler::Vector(int number, DType dtype) const {
  const int bytes = lanes_ * model::SizeOf(dtype);
  using Xbyak::Operand;
  return {bytes == 64 ? Operand::ZMM : bytes == 32 ? Operand::YMM : Operand::XMM, number};
}

void StepAssembler::Broadcast(int out, DType dtype, const Xbyak::Address& element) {
  const Xmm vector = Vector(out, dtype);
  if (dtype == DType::kBool) {
    vpbroadcastb(vector, element);
    MakeBools(vector);
  } else {
    IsWide(dtype) ? vpbroadcastq(vector, element) : vpbroadcastd(vector, element);
  }
}

void StepAssembler::MakeBools(const Xmm& bytes) {
  vptestmb(k2, bytes, bytes);
  vpmovm2b(bytes, k2);
}

bool StepAssembler::Cast(int out, DType to, int in, DType from) {
  const Xmm result = Vector(out, to);
  const Xmm x = Vector(in, from);
  if (to == DType::kBool) {
    const Xmm zero = Vector(out, from);
    vpxord(zero, zero, zero);
    if (!Compare(Op::kNotEqual, from, x, zero)) return false;
    vpmovm2b(result, k2);
  } else if (from == DType::kBool) {
    vpmovb2m(k2, x);
    const Xbyak::Address one = ptr[Constant(One(to))];
    IsWide(to) ? vpbroadcastq(result | k2 | T_z, one) : vpbroadcastd(result | k2 | T_z, one);
  } else if (!IsFloat(from)) {
    CastInteger(result, to, x, from);
  } else if (IsFloat(to) && to != from) {
    IsWide(to) ? vcvtps2pd(result, x) : vcvtpd2ps(result, x);
  } else {
    return false;
  }
  return true;
}

void StepAssembler::CastInteger(const Xmm& out, DType to, const Xmm& in, DType from) {
  const bool is_signed = IsSigned(from);
  if (to == DType::kFloat64 && IsWide(from)) {
    is_signed ? vcvtqq2pd(out, in) : vcvtuqq2pd(out, in);
  } else if (to == DType::kFloat64) {
    is_signed ? vcvtdq2pd(out, in) : vcvtudq2pd(out, in);
  } else if (to == DType::kFloat32 && IsWide(from)) {
    is_signed ? vcvtqq2ps(out, in) : vcvtuqq2ps(out, in);
  } else if (to == DType::kFloat32) {
    is_signed ? vcvtdq2ps(out, in) : vcvtudq2ps(out, in);
  } else if (IsWide(to) == IsWide(from)) {
    vmovdqa64(out, in);
  } else if (IsWide(to)) {
    is_signed ? vpmovsxdq(out, in) : vpmovzxdq(out, in);
  } else {
    vpmovqd(out, in);
  }
}

bool StepAssembler::Apply(Op op, DType loop, int out, const Registers& in) {
  const Xmm result = Vector(out, model::ResultType(op, loop));
  const Xmm a = Vector(in[0], loop);
  const Xmm b = Vector(in[1], loop);
  if (op == Op::kWhere) {
    const Xmm otherwise = Vector(in[2], loop);
    vpmovb2m(k2, Vector(in[0], DType::kBool));
    if (loop == DType::kBool) {
      vpblendmb(result | k2, otherwise, b);
    } else {
      IsWide(loop) ? vpblendmq(result | k2, otherwise, b) : vpblendmd(result | k2, otherwise, b);
    }
    return true;
  }
  if (Compare(op, loop, a, b)) {
    vpmovm2b(result, k2);
    return true;
  }
  if (loop == DType::kBool) return ApplyToBits(op, result, a, b);
  return IsFloat(loop) ? ApplyToFloats(op, IsWide(loop), result, a, b)
                       : ApplyToIntegers(op, loop, result, a, b);
}

bool StepAssembler::Compare(Op op, DType loop, const Xmm& a, const Xmm& b,
                            const Xbyak::Opmask& out) {
  if (op == Op::kGreater) return Compare(Op::kLess, loop, b, a, out);
  if (op == Op::kGreaterEqual) return Compare(Op::kLessEqual, loop, b, a, out);
  if (op == Op::kIsnan) return Compare(Op::kNotEqual, loop, a, a, out);
  if (loop == DType::kBool || op < Op::kEqual || op > Op::kLessEqual) return false;
  const uint8_t predicate = PredicateOf(op);
  if (IsFloat(loop)) {
    IsWide(loop) ? vcmppd(out, a, b, predicate) : vcmpps(out, a, b, predicate);
  } else if (IsSigned(loop)) {
    IsWide(loop) ? vpcmpq(out, a, b, predicate) : vpcmpd(out, a, b, predicate);
  } else {
    IsWide(loop) ? vpcmpuq(out, a, b, predicate) : vpcmpud(out, a, b, predicate);
  }
  return true;
}

// Of two NaNs the first survives, as in a chain.
bool StepAssembler::ApplyToFloats(Op op, bool wide, const Xmm& out, const Xmm& a, const Xmm& b) {
  const uint64_t sign = uint64_t{1} << (wide ? 63 : 31);
  // The instructions for an extreme give their second operand if either is a NaN.
  const auto keep_first_nan = [&] {
    wide ? vcmppd(k2, a, a, kUnordered) : vcmpps(k2, a, a, kUnordered);
    wide ? vmovapd(out | k2, a) : vmovaps(out | k2, a);
  };
  // clang-format off
  switch (op) {
    case Op::kAdd:      wide ? vaddpd(out, a, b) : vaddps(out, a, b); break;
    case Op::kSubtract: wide ? vsubpd(out, a, b) : vsubps(out, a, b); break;
    case Op::kMultiply: wide ? vmulpd(out, a, b) : vmulps(out, a, b); break;
    case Op::kDivide:   wide ? vdivpd(out, a, b) : vdivps(out, a, b); break;
    case Op::kSqrt:     wide ? vsqrtpd(out, a) : vsqrtps(out, a); break;
    case Op::kMaximum:  wide ? vmaxpd(out, a, b) : vmaxps(out, a, b); keep_first_nan(); break;
    case Op::kMinimum:  wide ? vminpd(out, a, b) : vminps(out, a, b); keep_first_nan(); break;
    case Op::kFloor: case Op::kCeil: case Op::kTrunc: case Op::kRint:
      wide ? vrndscalepd(out, a, RoundingOf(op)) : vrndscaleps(out, a, RoundingOf(op)); break;
    case Op::kNegative:
      wide ? vpxorq(out, a, ptr_b[Constant(sign)]) : vpxord(out, a, ptr_b[Constant(sign)]); break;
    case Op::kAbs:
      wide ? vpandq(out, a, ptr_b[Constant(~sign)]) : vpandd(out, a, ptr_b[Constant(~sign)]); break;
    default: return false;
  }
  // clang-format on
  return true;
}

bool StepAssembler::ApplyToIntegers(Op op, DType loop, const Xmm& out, const Xmm& a, const Xmm& b) {
  const bool wide = IsWide(loop);
  const bool is_signed = IsSigned(loop);
  if (op == Op::kAdd) {
    wide ? vpaddq(out, a, b) : vpaddd(out, a, b);
  } else if (op == Op::kSubtract) {
    wide ? vpsubq(out, a, b) : vpsubd(out, a, b);
  } else if (op == Op::kMultiply) {
    wide ? vpmullq(out, a, b) : vpmulld(out, a, b);
  } else if (op == Op::kNegative) {
    vpxord(out, out, out);
    wide ? vpsubq(out, out, a) : vpsubd(out, out, a);
  } else if (op == Op::kAbs && is_signed) {
    wide ? vpabsq(out, a) : vpabsd(out, a);
  } else if (op == Op::kMaximum && is_signed) {
    wide ? vpmaxsq(out, a, b) : vpmaxsd(out, a, b);
  } else if (op == Op::kMaximum) {
    wide ? vpmaxuq(out, a, b) : vpmaxud(out, a, b);
  } else if (op == Op::kMinimum && is_signed) {
    wide ? vpminsq(out, a, b) : vpminsd(out, a, b);
  } else if (op == Op::kMinimum) {
    wide ? vpminuq(out, a, b) : vpminud(out, a, b);
  } else {
    return ApplyToBits(op, out, a, b);
  }
  return true;
}

bool StepAssembler::ApplyToBits(Op op, const Xmm& out, const Xmm& a, const Xmm& b) {
  // clang-format off
  switch (op) {
    case Op::kLogicalAnd: case Op::kBitwiseAnd:    vpandd(out, a, b); break;
    case Op::kLogicalOr:  case Op::kBitwiseOr:     vpord(out, a, b); break;
    case Op::kLogicalXor: case Op::kBitwiseXor:    vpxord(out, a, b); break;
    case Op::kLogicalNot: case Op::kBitwiseInvert: vpternlogd(out, a, a, kNotLast); break;
    default: return false;
  }
  // clang-format on
  return true;
}

void StepAssembler::PlaceConstants() {
  align(sizeof(uint64_t));
  for (auto& [bits, label] : constants_) {
    L(label);
    dq(bits);
  }
}

}  // namespace arrayd::kernels::cpu
