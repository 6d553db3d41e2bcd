#include "client/src/array/formula.h"

#include <algorithm>
#include <array>

#include "client/src/array/pending.h"
#include "client/src/array/steps.h"
#include "proto/model/infer.h"

namespace arrayd::client {
namespace {

using model::Op;

constexpr int kMostNodes = 48;
constexpr int64_t kLargeBytes = 64 << 10;

int64_t BufferBytes(const Array& array) { return Access::Glance("", array)->root().layout.bytes(); }

int CostOf(Op op, model::DType loop, std::span<const Term> operands) {
  constexpr int kDivision = 4;
  constexpr int kFunction = 20;
  const bool is_complex = KindOf(loop) == model::Kind::kComplex;
  if (op == Op::kPow && operands[1].number != nullptr) {
    const auto& exponent = operands[1].number->value;
    if (exponent == decltype(model::Scalar::value){int64_t{2}} ||
        exponent == decltype(model::Scalar::value){2.0})
      return 1;
  }
  if (op == Op::kDivide || op == Op::kSqrt) return is_complex ? kFunction : kDivision;
  if (op == Op::kAbs || op == Op::kSign) return is_complex ? kFunction : 1;
  // In the table, the elementary functions follow the square root.
  const bool is_function = op > Op::kSqrt || op == Op::kPow || op == Op::kFloorDivide ||
                           op == Op::kRemainder || op == Op::kAtan2 || op == Op::kHypot;
  return is_function ? kFunction : 1;
}

// False if it has another mask, or the tree would grow too large.
bool Include(const Formula& below, Formula& formula) {
  if (formula.mask == nullptr) formula.mask = below.mask;
  formula.points = below.points;
  formula.nodes += below.nodes;
  formula.cost += below.cost;
  return formula.nodes <= kMostNodes &&
         (formula.mask == below.mask || formula.mask->key == below.mask->key);
}

}  // namespace

Picking::Picking(Array source, Array mask)
    : source(std::move(source)),
      mask(std::move(mask)),
      is_large(BufferBytes(this->source) >= kLargeBytes) {
  if (is_large) large_source_bytes += BufferBytes(this->source);
}

Picking::~Picking() {
  if (is_large) large_source_bytes -= BufferBytes(source);
}

std::shared_ptr<Formula> Applied(Op op, std::span<const Term> operands,
                                 std::span<const FormulaPtr> formulas, FormulaPtr updated) {
  auto formula = std::make_shared<Formula>();
  if (updated != nullptr && !Include(*updated, *formula)) return nullptr;
  const auto some_of = [](model::DType dtype) {
    return model::Layout{dtype, {2}, {SizeOf(dtype)}};
  };
  std::array<model::Layout, model::kMaxArity> layouts;
  std::array<model::Argument, model::kMaxArity> arguments;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Term& term = operands[i];
    if (term.number != nullptr) {
      arguments[i].scalar = term.number;
      continue;
    }
    const bool fits = formulas[i] != nullptr
                          ? Include(*formulas[i], *formula)
                          : term.array == nullptr || term.array->layout.rank() == 0;
    if (!fits) return nullptr;
    layouts[i] = formulas[i] != nullptr ? some_of(term.dtype) : model::Layout{term.dtype};
    arguments[i].array = &layouts[i];
  }

  // Scalars alone say nothing of the shape.
  if (std::ranges::all_of(formulas, [](const FormulaPtr& one) { return one == nullptr; }))
    return nullptr;

  // The ordinary way has the words for an error.
  const model::Layout out = updated != nullptr ? some_of(updated->dtype) : model::Layout{};
  model::ElementwiseTyping typing;
  if (!InferElementwise(op, std::span(arguments).first(operands.size()),
                        updated != nullptr ? &out : nullptr, typing)
           .ok()) {
    return nullptr;
  }
  // An integer power is the one op that refuses some elements: those with a negative exponent.
  const model::DType loop = typing.inputs[operands.size() - 1];
  if (op == Op::kPow && operands[1].number == nullptr && model::IsInteger(loop)) return nullptr;

  for (size_t i = 0; i < operands.size(); ++i) {
    const Term& term = operands[i];
    if (term.number != nullptr) {
      formula->inputs.emplace_back(*term.number);
    } else if (formulas[i] != nullptr) {
      formula->inputs.emplace_back(formulas[i]);
    } else if (term.element != nullptr) {
      formula->inputs.emplace_back(ToSnapshot(*term.home, term.dtype, *term.element));
    } else {
      formula->inputs.emplace_back(SendElementRead(*term.array, term.array->layout.offset));
    }
  }
  formula->dtype = updated != nullptr ? updated->dtype : typing.result.dtype;
  formula->cost += CostOf(op, loop, operands);
  formula->op = op;
  formula->updated = std::move(updated);
  return formula;
}

std::shared_ptr<Formula> Cast(FormulaPtr formula, model::DType dtype) {
  auto cast = std::make_shared<Formula>();
  if (!Include(*formula, *cast)) return nullptr;
  cast->dtype = dtype;
  cast->inputs.emplace_back(std::move(formula));
  return cast;
}

Array Evaluate(const Formula& formula, absl::FunctionRef<Array(const Formula&)> leaf,
               bool is_whole) {
  const Tracer::Deferred deferred(formula.origin);
  if (formula.inputs.empty()) return leaf(formula);
  std::array<Array, model::kMaxArity> arrays;
  std::array<Term, model::kMaxArity> all;
  const std::span terms(all.data(), formula.inputs.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    const Formula::Input& input = formula.inputs[i];
    if (const auto* number = std::get_if<model::Scalar>(&input)) {
      terms[i] = Term(*number);
      continue;
    }
    const auto* below = std::get_if<FormulaPtr>(&input);
    arrays[i] = below != nullptr ? Evaluate(**below, leaf, is_whole) : std::get<Array>(input);
    terms[i] = Term(*Access::Peek("", arrays[i]));
  }

  const auto dtype = static_cast<DType>(formula.dtype);
  if (!formula.op) return arrays[0].astype(dtype);
  if (formula.updated == nullptr) return SendElementwise(*formula.op, terms);
  if (is_whole)
    return SendElementwise(*formula.op, terms).astype(dtype, Order::keep, /*copy=*/false);
  // A write in place fails in its own way.
  Array target = Evaluate(*formula.updated, leaf, is_whole).copy();
  SendElementwise(*formula.op, terms, target);
  return target;
}

}  // namespace arrayd::client
