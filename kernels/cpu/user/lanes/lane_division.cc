#include "kernels/cpu/user/lanes/lane_division.h"

#include <bit>

namespace arrayd::kernels::cpu::user {
namespace {

using model::DType;
using model::Op;
using Kind = Instruction::Kind;

constexpr DType kWord = DType::kUInt64;

// Arithmetic on uint64.
class Words {
 public:
  explicit Words(LaneBuilder& builder) : b_(builder) {}

  // By a divisor that is no power of two, by Granlund and Montgomery's method.
  ValueId Divide(ValueId x, uint64_t divisor, bool has_top_bit) {
    using Double = __uint128_t;
    const int bits = static_cast<int>(std::bit_width(divisor));
    if (!has_top_bit) {
      return Down(HighProduct(x, (Double{1} << (63 + bits)) / divisor + 1), bits - 1);
    }
    const ValueId high = HighProduct(x, (((Double{1} << bits) - divisor) << 64) / divisor + 1);
    return Down(Add(high, Down(b_.Apply(Op::kSubtract, kWord, x, high), 1)), bits - 1);
  }

 private:
  ValueId Add(ValueId a, ValueId b) { return b_.Apply(Op::kAdd, kWord, a, b); }
  ValueId Down(ValueId x, int count) {
    return b_.Apply(Op::kBitwiseRightShift, kWord, x, b_.Constant(kWord, count));
  }
  ValueId Product(Kind kind, ValueId x, uint64_t factor) {
    return b_.Compute({.kind = kind, .in = {x, b_.Constant(kWord, factor), kNoValue}}, {kWord});
  }

  ValueId HighProduct(ValueId x, uint64_t factor) {
    if (b_[x].reach == Value::Reach::kScalar) return Product(Kind::kHighProduct, x, factor);
    const auto times = [&](ValueId half, uint64_t by) {
      return Product(Kind::kLowProduct, half, by);
    };
    const ValueId top = Down(x, 32);
    const ValueId carried = Down(times(x, factor), 32);
    const ValueId middle = Add(times(top, factor), carried);
    const ValueId kept = b_.Apply(Op::kBitwiseAnd, kWord, middle, b_.Constant(kWord, UINT32_MAX));
    const ValueId other_middle = Down(Add(times(x, factor >> 32), kept), 32);
    const ValueId high = Add(times(top, factor >> 32), other_middle);
    return Add(high, Down(middle, 32));
  }

  LaneBuilder& b_;
};

}  // namespace

ValueId DivideByConstant(LaneBuilder& builder, Op op, DType dtype, ValueId a, ValueId b) {
  const uint64_t divisor = builder.ConstantOf(b).value_or(0);
  const int top_bit = BitsIn(dtype) - 1;
  if (divisor == 0 || divisor >> top_bit != 0) return kNoValue;
  const auto apply = [&](Op each, ValueId x, uint64_t constant) {
    return builder.Apply(each, dtype, x, builder.Constant(dtype, constant));
  };
  if (std::has_single_bit(divisor)) {
    return op == Op::kRemainder ? apply(Op::kBitwiseAnd, a, divisor - 1)
                                : apply(Op::kBitwiseRightShift, a, std::countr_zero(divisor));
  }
  if (builder.target() == Form::Target::kLoops) return kNoValue;

  // The floor of a negative quotient is ~(~a / divisor).
  const ValueId sign = IsSigned(dtype) ? apply(Op::kBitwiseRightShift, a, top_bit) : kNoValue;
  const auto flip = [&](ValueId x) {
    return sign == kNoValue ? x : builder.Apply(Op::kBitwiseXor, dtype, x, sign);
  };
  const bool is_narrow = BitsIn(dtype) < BitsIn(kWord);
  const ValueId word = is_narrow ? builder.Cast(flip(a), DType::kUInt32, kWord) : flip(a);
  const ValueId size = Words(builder).Divide(word, divisor, dtype == kWord);
  const ValueId quotient = flip(is_narrow ? builder.Cast(size, kWord, dtype) : size);
  if (op == Op::kFloorDivide) return quotient;
  return builder.Apply(Op::kSubtract, dtype, a, apply(Op::kMultiply, quotient, divisor));
}

}  // namespace arrayd::kernels::cpu::user
