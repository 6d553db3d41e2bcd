#include "kernels/cpu/user/machine/vector_assembler.h"

namespace arrayd::kernels::cpu::user {
namespace {

using model::DType;
using model::Op;
using Xbyak::Opmask;
using Xbyak::Reg64;
using Xbyak::Xmm;
using Xbyak::Ymm;

// The scratch vector that only a choice needs for an input.
constexpr int kTemporary = 2;
// Controls of a shuffle among four.
constexpr uint8_t kEvenOnesFirst = 0x08;
constexpr uint8_t kSwapPairs = 0xb1;

}  // namespace

Xmm VectorAssembler::Piece(int number, DType dtype) const {
  if (dtype != DType::kBool) return Vector(number, dtype);
  return Vector(number, HasWideLanes() ? DType::kInt64 : DType::kInt32);
}

Xmm VectorAssembler::WholeVector(int number) const {
  return {geometry_.vector_bytes == 64 ? Xbyak::Operand::ZMM : Xbyak::Operand::YMM, number};
}

void VectorAssembler::LoadPiece(int out, DType dtype, const Xbyak::Address& from) {
  IsMask(dtype) ? kmovw(Opmask(out), from) : vmovups(Piece(out, dtype), from);
}

void VectorAssembler::StorePiece(const Xbyak::Address& to, DType dtype, int in) {
  IsMask(dtype) ? kmovw(to, Opmask(in)) : vmovups(to, Piece(in, dtype));
}

void VectorAssembler::MovePiece(int out, DType dtype, int in) {
  if (out == in) return;
  IsMask(dtype) ? kmovw(Opmask(out), Opmask(in)) : vmovaps(Piece(out, dtype), Piece(in, dtype));
}

void VectorAssembler::Spread(int out, DType dtype, const Reg64& in) {
  if (IsMask(dtype)) return kmovw(Opmask(out), in.cvt32());
  const Xmm result = Piece(out, dtype);
  if (geometry_.has_mask_registers) {
    return IsWide(dtype) ? vpbroadcastq(result, in) : vpbroadcastd(result, in.cvt32());
  }
  vmovq(Xmm(out), in);
  IsWide(dtype) ? vpbroadcastq(result, Xmm(out)) : vpbroadcastd(result, Xmm(out));
}

void VectorAssembler::TakeFirstLane(const Reg64& out, DType dtype, int in) {
  if (!IsMask(dtype)) return IsWide(dtype) ? vmovq(out, Xmm(in)) : vmovd(out.cvt32(), Xmm(in));
  kmovw(out.cvt32(), Opmask(in));
  and_(out.cvt32(), 1);
  neg(out.cvt32());
}

void VectorAssembler::ApplyToPiece(Op op, DType dtype, int out, const Registers& in) {
  if (IsMask(dtype)) return ApplyToMasks(op, out, in[0], in[1]);
  if (Shift(op, dtype, out, in)) return;
  if (!geometry_.has_mask_registers) {
    if (ApplyInAvx2(op, dtype, out, in)) return;
  } else if (op == Op::kWhere) {
    const Xmm result = Piece(out, dtype) | Opmask(in[0]);
    return IsWide(dtype) ? vpblendmq(result, Piece(in[2], dtype), Piece(in[1], dtype))
                         : vpblendmd(result, Piece(in[2], dtype), Piece(in[1], dtype));
  } else if (IsComparison(op)) {
    Compare(op, dtype, Piece(in[0], dtype), Piece(in[1], dtype), Opmask(out));
    return;
  }
  // An extreme reads its first input again.
  const bool is_extreme = op == Op::kMaximum || op == Op::kMinimum;
  const int result = is_extreme && out == in[0] ? kTemporary : out;
  Apply(op, dtype, result, in);
  MovePiece(out, dtype, result);
}

void VectorAssembler::ApplyToMasks(Op op, int out, int a, int b) {
  // clang-format off
  switch (op) {
    case Op::kBitwiseAnd: return kandw(Opmask(out), Opmask(a), Opmask(b));
    case Op::kBitwiseOr:  return korw(Opmask(out), Opmask(a), Opmask(b));
    case Op::kBitwiseXor: return kxorw(Opmask(out), Opmask(a), Opmask(b));
    default:              return kandnw(Opmask(out), Opmask(b), Opmask(a));
  }
  // clang-format on
}

bool VectorAssembler::Shift(Op op, DType dtype, int out, const Registers& in) {
  if (op != Op::kBitwiseLeftShift && op != Op::kBitwiseRightShift) return false;
  const Xmm result = Piece(out, dtype);
  const Xmm x = Piece(in[0], dtype);
  const Xmm count = Piece(in[1], dtype);
  if (op == Op::kBitwiseLeftShift) {
    IsWide(dtype) ? vpsllvq(result, x, count) : vpsllvd(result, x, count);
  } else if (!IsSigned(dtype)) {
    IsWide(dtype) ? vpsrlvq(result, x, count) : vpsrlvd(result, x, count);
  } else if (!IsWide(dtype) || geometry_.has_mask_registers) {
    IsWide(dtype) ? vpsravq(result, x, count) : vpsravd(result, x, count);
  } else {
    // A negative number is shifted as its complement.
    const Xmm sign = Piece(kTemporary, dtype);
    const Xmm size = Piece(0, dtype);
    vpxor(sign, sign, sign);
    vpcmpgtq(sign, sign, x);
    vpxor(size, x, sign);
    vpsrlvq(size, size, count);
    vpxor(result, size, sign);
  }
  return true;
}

bool VectorAssembler::ApplyInAvx2(Op op, DType dtype, int out, const Registers& in) {
  const bool wide = IsWide(dtype);
  const Xmm result = Piece(out, dtype);
  const Xmm a = Piece(in[0], dtype);
  const Xmm b = Piece(in[1], dtype);
  const auto choose = [&](const Xmm& condition, const Xmm& chosen, const Xmm& otherwise) {
    wide ? vblendvpd(result, otherwise, chosen, condition)
         : vblendvps(result, otherwise, chosen, condition);
  };
  if (IsComparison(op) && dtype != DType::kBool) {
    CompareInAvx2(op, dtype, out, in);
  } else if (op == Op::kWhere) {
    const bool narrows = HasWideLanes() && !wide;
    if (narrows) KeepLowHalves(0, in[0]);
    choose(Piece(narrows ? 0 : in[0], dtype), b, Piece(in[2], dtype));
  } else if (op == Op::kMaximum || op == Op::kMinimum) {
    const Xmm is_nan = Piece(kTemporary, dtype);
    const Xmm extreme = Piece(1, dtype);
    wide ? vcmpunordpd(is_nan, a, a) : vcmpunordps(is_nan, a, a);
    if (op == Op::kMaximum) wide ? vmaxpd(extreme, a, b) : vmaxps(extreme, a, b);
    if (op == Op::kMinimum) wide ? vminpd(extreme, a, b) : vminps(extreme, a, b);
    choose(is_nan, a, extreme);
  } else if (op >= Op::kFloor && op <= Op::kRint) {
    wide ? vroundpd(result, a, RoundingOf(op)) : vroundps(result, a, RoundingOf(op));
  } else if (op == Op::kMultiply && wide && !IsFloat(dtype)) {
    MultiplyWordsInAvx2(out, in);
  } else if (op == Op::kBitwiseAnd) {
    vpand(result, a, b);
  } else if (op == Op::kBitwiseOr) {
    vpor(result, a, b);
  } else if (op == Op::kBitwiseXor) {
    vpxor(result, a, b);
  } else if (op == Op::kGreater) {
    vpandn(result, b, a);
  } else {
    return false;
  }
  return true;
}

void VectorAssembler::CompareInAvx2(Op op, DType dtype, int out, const Registers& in) {
  const bool wide = IsWide(dtype);
  const Xmm result = Piece(out, dtype);
  Xmm a = Piece(in[0], dtype);
  Xmm b = Piece(in[1], dtype);
  if (IsFloat(dtype)) {
    wide ? vcmppd(result, a, b, PredicateOf(op)) : vcmpps(result, a, b, PredicateOf(op));
  } else {
    if (op == Op::kLess) std::swap(a, b);
    if (op == Op::kEqual || op == Op::kNotEqual) {
      wide ? vpcmpeqq(result, a, b) : vpcmpeqd(result, a, b);
    } else {
      wide ? vpcmpgtq(result, a, b) : vpcmpgtd(result, a, b);
    }
    if (op == Op::kNotEqual || op == Op::kLessEqual) {
      const Xmm ones = Piece(kTemporary, dtype);
      vpcmpeqd(ones, ones, ones);
      vpxor(result, result, ones);
    }
  }
  if (HasWideLanes() && !wide) vpmovsxdq(Piece(out, DType::kBool), result);
}

// The product of the low halves, plus the two cross products in the high half.
void VectorAssembler::MultiplyWordsInAvx2(int out, const Registers& in) {
  const auto words = [&](int number) { return Piece(number, DType::kInt64); };
  const Xmm cross = words(kTemporary);
  vpshufd(cross, words(in[1]), kSwapPairs);
  vpmulld(cross, cross, words(in[0]));
  vpmuludq(words(out), words(in[0]), words(in[1]));
  vpsrlq(words(1), cross, 32);
  vpaddd(cross, cross, words(1));
  vpsllq(cross, cross, 32);
  vpaddq(words(out), words(out), cross);
}

void VectorAssembler::KeepLowHalves(int out, int in) {
  vpshufd(Piece(out, DType::kInt64), Piece(in, DType::kInt64), kEvenOnesFirst);
  if (!geometry_.is_one_element) vpermq(Ymm(out), Ymm(out), kEvenOnesFirst);
}

void VectorAssembler::CastPiece(int out, DType to, int in, DType from) {
  if (IsFloat(from) && !IsFloat(to)) {
    const Xmm result = Piece(out, to);
    if (!IsWide(from)) return vcvttps2dq(result, Piece(in, from));
    return IsWide(to) ? vcvttpd2qq(result, Piece(in, from)) : vcvttpd2dq(result, Piece(in, from));
  }
  if (!geometry_.has_mask_registers && !IsFloat(to) && !IsWide(to)) return KeepLowHalves(out, in);
  Cast(out, to, in, from);
}

void VectorAssembler::LoadInteger(const Reg64& out, DType stored, const Xbyak::RegExp& from) {
  const int size = model::SizeOf(stored);
  if (size >= 4) return size == 8 ? mov(out, qword[from]) : mov(out.cvt32(), dword[from]);
  const Xbyak::Address narrow = size == 1 ? byte[from] : word[from];
  IsSigned(stored) ? movsx(out.cvt32(), narrow) : movzx(out.cvt32(), narrow);
}

// A load for each lane. The gather instructions are no quicker, and on many processors far slower.
void VectorAssembler::GatherPiece(int out, DType stored, const Reg64& base, int offsets, int scale,
                                  const Xbyak::RegExp& spare) {
  const int size = model::SizeOf(HeldAs(stored));
  const int in_a_quarter = 16 / size;
  vmovups(ptr[spare], Piece(offsets, DType::kInt64));
  const auto gather_quarter = [&](int number, int quarter) {
    const Xmm lanes(number);
    for (int lane = 0; lane < in_a_quarter; ++lane) {
      mov(rax, ptr[spare + (quarter * in_a_quarter + lane) * sizeof(int64_t)]);
      const Xbyak::RegExp element = base + rax * scale;
      if (size == 8) {
        lane == 0 ? vmovq(lanes, ptr[element]) : vmovhps(lanes, lanes, ptr[element]);
      } else if (model::SizeOf(stored) == 4) {
        lane == 0 ? vmovd(lanes, ptr[element]) : vpinsrd(lanes, lanes, ptr[element], lane);
      } else {
        LoadInteger(rax, stored, element);
        lane == 0 ? vmovd(lanes, eax) : vpinsrd(lanes, lanes, eax, lane);
      }
    }
  };
  const auto gather_half = [&](int number, int half) {
    gather_quarter(number, 2 * half);
    gather_quarter(kTemporary, 2 * half + 1);
    vinsertf128(Ymm(number), Ymm(number), Xmm(kTemporary), 1);
  };
  const int bytes = geometry_.lanes * size;
  if (bytes == 16) return gather_quarter(out, 0);
  gather_half(0, 0);
  if (bytes == 32) return MovePiece(out, HeldAs(stored), 0);
  gather_half(1, 1);
  vinsertf64x4(Xbyak::Zmm(out), zmm0, ymm1, 1);
}

void VectorAssembler::TestLanes(int bools) {
  if (geometry_.has_mask_registers && !geometry_.is_one_element) {
    const Opmask mask(bools);
    return HasWideLanes() ? kortestb(mask, mask) : kortestw(mask, mask);
  }
  geometry_.has_mask_registers ? kmovw(eax, Opmask(bools))
                               : vmovmskps(eax, Piece(bools, DType::kBool));
  geometry_.is_one_element ? test(al, 1) : test(eax, eax);
}

void VectorAssembler::FindFirstTrueLane(int bools) {
  geometry_.has_mask_registers ? kmovw(eax, Opmask(bools))
                               : vmovmskpd(eax, Piece(bools, DType::kBool));
  bsf(eax, eax);
}

}  // namespace arrayd::kernels::cpu::user
