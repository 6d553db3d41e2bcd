// The daemon's elementwise ops, and the operators.
#include "arrayd/functions.h"

#include <fmt/core.h>

#include <array>

#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/pending.h"
#include "client/src/array/steps.h"
#include "client/src/array/writes.h"
#include "client/src/ops/apply.h"
#include "client/src/transport/errors.h"
#include "proto/model/infer.h"

namespace arrayd {
namespace {

using client::Access;
using client::Throw;
using model::Op;

// Without `out`, returns the result.
Array Apply(Op op, std::span<const Operand> operands, const Array* out) {
  const std::string_view name = Info(op).name;
  if (std::ssize(operands) != Info(op).arity) {
    Throw(name, model::ErrorKind::kType,
          fmt::format("takes {} operands, not {}", Info(op).arity, operands.size()));
  }
  std::array<model::Scalar, model::kMaxArity> numbers;
  std::array<client::Term, model::kMaxArity> all;
  const std::span terms(all.data(), operands.size());
  for (size_t i = 0; i < operands.size(); ++i)
    terms[i] = client::ToTerm(name, operands[i], numbers[i]);

  if (out != nullptr) {
    SendElementwise(op, terms, *out);
    return {};
  }
  if (client::Known known; ComputeKnown(op, terms, known)) {
    return ToSnapshot(*known.home, known.dtype, known.element);
  }
  return SendElementwise(op, terms);
}

Array Unary(Op op, const Operand& a) { return Apply(op, {&a, 1}, nullptr); }

Array Binary(Op op, const Operand& a, const Operand& b, const Array* out = nullptr) {
  return Apply(op, std::array{a, b}, out);
}

void UpdateVariable(Op op, Array& a, const Operand& b) {
  if (Access::Glance(Info(op).name, a)->snapshot) {
    a = Binary(op, a, b);
  } else {
    Binary(op, a, b, &a);
  }
}

Array UpdateTemporary(Op op, const Array& a, const Operand& b) {
  if (!client::StandsForAnother(a)) {
    Binary(op, a, b, &a);
    return a;
  }
  if (const client::ArrayState& state = *Access::Glance(Info(op).name, a); state.is_pending()) {
    model::Scalar number;
    const std::array terms{client::Term(state), client::ToTerm(Info(op).name, b, number)};
    if (UpdateLater(op, terms, state)) {
      client::WriteBack(a, a);
      return a;
    }
  }
  // As a draft, a copy whose update fails is not written back as if that were the result.
  std::optional<client::Draft> copy;
  if (!a.is_snapshot()) copy.emplace(a);
  Array updated = copy ? client::ApplyOp(op, {a, b}, a) : Binary(op, a, b);
  client::WriteBack(a, updated);
  return updated;
}

}  // namespace

Array client::ApplyOp(Op op, std::span<const Operand> operands, const Array& out) {
  if (!out.valid()) return Apply(op, operands, nullptr);
  Apply(op, operands, &out);
  return out;
}

Array Array::operator-() const { return Unary(Op::kNegative, *this); }
Array Array::operator~() const { return Unary(Op::kBitwiseInvert, *this); }
Array Array::operator!() const { return Unary(Op::kLogicalNot, *this); }

Array operator==(const Operand& a, const Operand& b) { return Binary(Op::kEqual, a, b); }
Array operator!=(const Operand& a, const Operand& b) { return Binary(Op::kNotEqual, a, b); }
Array operator<(const Operand& a, const Operand& b) { return Binary(Op::kLess, a, b); }
Array operator<=(const Operand& a, const Operand& b) { return Binary(Op::kLessEqual, a, b); }
Array operator>(const Operand& a, const Operand& b) { return Binary(Op::kGreater, a, b); }
Array operator>=(const Operand& a, const Operand& b) { return Binary(Op::kGreaterEqual, a, b); }

#define ARRAYD_OPERATOR(plain, in_place, op)                                                \
  Array operator plain(const Operand& a, const Operand& b) { return Binary(Op::op, a, b); } \
  Array& Array::operator in_place(const Operand & b)& {                                     \
    UpdateVariable(Op::op, *this, b);                                                       \
    return *this;                                                                           \
  }                                                                                         \
  const Array& Array::operator in_place(const Operand & b) const& {                         \
    Binary(Op::op, *this, b, this);                                                         \
    return *this;                                                                           \
  }                                                                                         \
  Array Array::operator in_place(const Operand & b) const&& {                               \
    return UpdateTemporary(Op::op, *this, b);                                               \
  }
ARRAYD_OPERATOR(+, +=, kAdd)
ARRAYD_OPERATOR(-, -=, kSubtract)
ARRAYD_OPERATOR(*, *=, kMultiply)
ARRAYD_OPERATOR(/, /=, kDivide)
ARRAYD_OPERATOR(%, %=, kRemainder)
ARRAYD_OPERATOR(&, &=, kBitwiseAnd)
ARRAYD_OPERATOR(|, |=, kBitwiseOr)
ARRAYD_OPERATOR(^, ^=, kBitwiseXor)
ARRAYD_OPERATOR(<<, <<=, kBitwiseLeftShift)
ARRAYD_OPERATOR(>>, >>=, kBitwiseRightShift)
#undef ARRAYD_OPERATOR

}  // namespace arrayd
