#include "client/src/kernel/simplifier.h"

#include <bit>
#include <cmath>

#include "client/src/array/known.h"

namespace arrayd::client::kernel {
namespace {

using model::DType;
using model::Op;
using Simpler = std::optional<Value>;

// The comparison that holds wherever `op` does not, unless an operand is NaN.
Op Opposite(Op op) {
  // clang-format off
  switch (op) {
    case Op::kEqual:     return Op::kNotEqual;
    case Op::kNotEqual:  return Op::kEqual;
    case Op::kLess:      return Op::kGreaterEqual;
    case Op::kLessEqual: return Op::kGreater;
    case Op::kGreater:   return Op::kLessEqual;
    default:             return Op::kLess;
  }
  // clang-format on
}

bool AlwaysHolds(Op op, const Range& a, const Range& b) {
  // clang-format off
  switch (op) {
    case Op::kEqual:     return a == b && a.low == a.high;
    case Op::kNotEqual:  return a.high < b.low || a.low > b.high;
    case Op::kLess:      return a.high < b.low;
    case Op::kLessEqual: return a.high <= b.low;
    case Op::kGreater:   return a.low > b.high;
    default:             return a.low >= b.high;
  }
  // clang-format on
}

class Simplifier {
 public:
  Simplifier(Arithmetic& arithmetic, const Code& code) : arithmetic_(arithmetic), code_(code) {}

  Simpler Run(Op op, Arithmetic::Values operands) {
    const Value& a = operands.front();
    const Value& b = operands.back();
    if (op == Op::kWhere) return Choice(a, operands[1], b);
    if (model::Element result; a.constant && b.constant && operands.size() < 3 &&
                               ComputeExactly(op, a.dtype, ElementOf(a), ElementOf(b), result)) {
      return arithmetic_.Constant(FromElement(result.bytes.data(), ResultType(op, a.dtype)));
    }
    if (operands.size() == 1) return OfOne(op, a);
    if (Info(op).typing == model::Typing::kCompare && !a.range.empty()) {
      if (AlwaysHolds(op, a.range, b.range)) return Decided(true);
      if (AlwaysHolds(Opposite(op), a.range, b.range)) return Decided(false);
    }
    const bool commutes = op == Op::kAdd || op == Op::kMultiply || op == Op::kBitwiseOr ||
                          op == Op::kBitwiseXor || op == Op::kLogicalAnd || op == Op::kLogicalOr;
    if (b.constant) return WithConstant(op, a, b);
    return a.constant && commutes ? WithConstant(op, b, a) : std::nullopt;
  }

 private:
  const model::Element& ElementOf(const Value& constant) const {
    return code_.function().variables[constant.variable].value;
  }
  Value Number(int64_t number, DType dtype) { return arithmetic_.Constant({number, dtype}); }
  // It is no constant to a front end, or else the size of an argument could change a result's
  // dtype.
  Value Decided(bool holds) {
    Value value = arithmetic_.Constant({holds, DType::kBool});
    value.constant.reset();
    return value;
  }
  Value Of(int variable) const {
    const DType dtype = code_.TypeOf(variable);
    return {.variable = variable, .dtype = dtype, .range = Range::Of(dtype)};
  }
  Value Not(const Value& condition) { return arithmetic_.Apply(Op::kLogicalNot, {condition}); }

  Simpler OfOne(Op op, const Value& a) {
    if (op == Op::kLogicalNot)
      return a.range.low == a.range.high ? Decided(a.range.low == 0) : Negation(a);
    if (op == Op::kBitwiseInvert && a.is_bool()) return Not(a);
    if (KindOf(a.dtype) == model::Kind::kComplex) return std::nullopt;
    if (op == Op::kReal || op == Op::kConj) return a;
    if (op == Op::kImag) return Number(0, a.dtype);
    if (a.range.empty()) return std::nullopt;
    if (op == Op::kFloor || op == Op::kCeil || op == Op::kTrunc) return a;
    if (op == Op::kAbs && a.range.low >= 0) return a;
    if (op != Op::kIsnan && op != Op::kIsinf && op != Op::kIsfinite) return std::nullopt;
    return Number(op == Op::kIsfinite ? 1 : 0, DType::kBool);
  }

  Simpler Negation(const Value& condition) {
    const Step* step = code_.DefinitionOf(condition.variable);
    if (step == nullptr || step->kind != Step::Kind::kApply) return std::nullopt;
    const Value first = Of(step->inputs[0]);
    if (step->op == Op::kLogicalNot) return first;
    if (Info(step->op).typing != model::Typing::kCompare) return std::nullopt;
    const bool orders = step->op != Op::kEqual && step->op != Op::kNotEqual;
    if (orders && first.range.empty()) return std::nullopt;
    return arithmetic_.Apply(Opposite(step->op), {first, Of(step->inputs[1])});
  }

  Simpler Choice(const Value& condition, const Value& a, const Value& b) {
    if (condition.range.low == condition.range.high) return condition.range.low != 0 ? a : b;
    if (a.variable == b.variable) return a;
    if (const Step* step = code_.DefinitionOf(condition.variable);
        step != nullptr && step->kind == Step::Kind::kApply && step->op == Op::kLogicalNot) {
      return arithmetic_.Apply(Op::kWhere, {Of(step->inputs[0]), b, a});
    }
    if (!a.is_bool()) return std::nullopt;
    if (a.variable == condition.variable || a.range.low == 1) {
      return arithmetic_.Apply(Op::kLogicalOr, {condition, b});
    }
    if (b.variable == condition.variable || b.range.high == 0) {
      return arithmetic_.Apply(Op::kLogicalAnd, {condition, a});
    }
    if (a.constant) return arithmetic_.Apply(Op::kLogicalAnd, {Not(condition), b});
    if (b.constant) return arithmetic_.Apply(Op::kLogicalOr, {Not(condition), a});
    return std::nullopt;
  }

  Simpler WithConstant(Op op, const Value& a, const Value& constant) {
    if (op == Op::kLogicalAnd || op == Op::kLogicalOr) {
      return (constant.range.low != 0) == (op == Op::kLogicalAnd) ? a : constant;
    }
    if (a.is_integer()) return WithInteger(op, a, constant.range.low);
    const auto* number = std::get_if<double>(&constant.constant->value);
    if (number == nullptr || (op != Op::kMultiply && op != Op::kDivide)) return std::nullopt;
    if (*number == 1) return a;
    // The reciprocal of a power of two is exact, if float32 has it too.
    constexpr int kMostExponent = 120;
    int exponent = 0;
    if (op != Op::kDivide || std::abs(std::frexp(*number, &exponent)) != 0.5 ||
        std::abs(exponent) > kMostExponent) {
      return std::nullopt;
    }
    return arithmetic_.Apply(Op::kMultiply, {a, arithmetic_.Constant({1 / *number})});
  }

  Simpler WithInteger(Op op, const Value& a, long double number) {
    if (number == 0 &&
        (op == Op::kAdd || op == Op::kSubtract || op == Op::kBitwiseOr || op == Op::kBitwiseXor ||
         op == Op::kBitwiseLeftShift || op == Op::kBitwiseRightShift)) {
      return a;
    }
    if (number == 1 && op == Op::kMultiply) return a;
    if (number <= 0 || (op != Op::kFloorDivide && op != Op::kRemainder)) return std::nullopt;
    const auto divisor = static_cast<uint64_t>(number);
    if (!std::has_single_bit(divisor)) return std::nullopt;
    // Floor division rounds as a shift does, for negative numbers too.
    if (op == Op::kFloorDivide) {
      return arithmetic_.Apply(Op::kBitwiseRightShift,
                               {a, Number(std::countr_zero(divisor), a.dtype)});
    }
    return arithmetic_.Apply(Op::kBitwiseAnd,
                             {a, Number(static_cast<int64_t>(divisor - 1), a.dtype)});
  }

  Arithmetic& arithmetic_;
  const Code& code_;
};

}  // namespace

Simpler Simplify(Arithmetic& arithmetic, const Code& code, Op op, Arithmetic::Values operands) {
  return Simplifier(arithmetic, code).Run(op, operands);
}

}  // namespace arrayd::client::kernel
