#include "server/plan/recipes.h"

#include <optional>
#include <utility>

#include "proto/model/error.h"
#include "proto/model/plain.h"

namespace arrayd::plan {
namespace {

using model::DType;
using model::ElementwiseTyping;
using model::Op;
using model::Scalar;

NodePtr Apply(Origin origin, Op op, std::span<const Source> sources,
              const ElementwiseTyping& typing, model::Layout layout) {
  auto node = std::make_shared<Node>(origin, std::move(layout), Node::Recipe::kApply, op);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (const View* view = std::get_if<View>(&sources[i])) {
      node->Read(*view, typing.inputs[i]);
    } else {
      node->Read(typing.scalars[i], typing.inputs[i], typing.inputs[i]);
    }
  }
  return node;
}

std::optional<double> RealValue(const Source& source) {
  const Scalar* scalar = std::get_if<Scalar>(&source);
  if (scalar == nullptr) return std::nullopt;
  if (const auto* value = std::get_if<double>(&scalar->value)) return *value;
  if (const auto* value = std::get_if<int64_t>(&scalar->value)) return *value;
  if (const auto* value = std::get_if<uint64_t>(&scalar->value)) return *value;
  return std::nullopt;
}

// Null unless model::ExactPower has an op for it.
absl::StatusOr<NodePtr> SimplePower(Origin origin, std::span<const Source> sources,
                                    ElementwiseTyping typing, const model::Layout& layout) {
  const DType loop = typing.inputs[0];
  const Scalar* exponent = std::get_if<Scalar>(&sources[1]);
  const std::optional<Op> op =
      exponent != nullptr ? model::ExactPower(loop, *exponent) : std::nullopt;
  if (!op) return nullptr;
  const Source& base = sources[0];
  typing.scalars[1] = typing.scalars[0];
  if (op == Op::kMultiply) return Apply(origin, *op, std::array{base, base}, typing, layout);
  if (op == Op::kSqrt) return Apply(origin, *op, {&base, 1}, typing, layout);
  const Scalar one{int64_t{1}};
  ARRAYD_ASSIGN_OR_RETURN(typing.scalars[0], model::ToElement(one, loop));
  return Apply(origin, Op::kDivide, std::array{Source(one), base}, typing, layout);
}

// No dtype holds both int64 and uint64. A negative operand settles the answer; any other is exact
// as uint64.
absl::StatusOr<NodePtr> MixedSignComparison(Origin origin, Op op, std::span<const Source> sources,
                                            ElementwiseTyping typing, model::Layout layout) {
  const int signed_side = typing.inputs[0] == DType::kInt64 ? 0 : 1;
  const bool holds_if_less = op == Op::kLess || op == Op::kLessEqual || op == Op::kNotEqual;
  const bool holds_if_greater =
      op == Op::kGreater || op == Op::kGreaterEqual || op == Op::kNotEqual;
  const Scalar settled{signed_side == 0 ? holds_if_less : holds_if_greater};

  const ElementwiseTyping sign_test{.inputs = {DType::kInt64, DType::kInt64},
                                    .scalars = {typing.scalars[signed_side]}};
  const std::array against_zero{sources[signed_side], Source(Scalar{int64_t{0}})};
  const NodePtr negative = Apply(origin, Op::kLess, against_zero, sign_test, typing.result);
  typing.inputs[signed_side] = DType::kUInt64;
  const NodePtr as_unsigned = Apply(origin, op, sources, typing, typing.result);

  ElementwiseTyping choice{.inputs = {DType::kBool, DType::kBool, DType::kBool}};
  ARRAYD_ASSIGN_OR_RETURN(choice.scalars[1], model::ToElement(settled, DType::kBool));
  const std::array<Source, 3> branches{Whole(negative), settled, Whole(as_unsigned)};
  return Apply(origin, Op::kWhere, branches, choice, std::move(layout));
}

}  // namespace

model::Argument ArgumentFor(const Source& source) {
  if (const View* view = std::get_if<View>(&source)) return {.array = &view->layout};
  return {.scalar = &std::get<Scalar>(source)};
}

absl::StatusOr<NodePtr> Elementwise(Origin origin, Op op, std::span<const Source> sources,
                                    const model::Layout* out) {
  std::array<model::Argument, model::kMaxArity> arguments;
  for (size_t i = 0; i < sources.size(); ++i) arguments[i] = ArgumentFor(sources[i]);
  const absl::StatusOr<ElementwiseTyping> inferred =
      model::InferElementwise(op, std::span(arguments.data(), sources.size()), out);
  if (!inferred.ok()) return inferred.status();
  const ElementwiseTyping& typing = *inferred;
  model::Layout layout = typing.result;
  if (out != nullptr && out->dtype != layout.dtype) {
    ARRAYD_ASSIGN_OR_RETURN(layout, model::InferCopy(layout, {.dtype = out->dtype}));
  }

  if (op == Op::kPow) {
    ARRAYD_ASSIGN_OR_RETURN(NodePtr simple, SimplePower(origin, sources, typing, layout));
    if (simple != nullptr) return simple;
  }
  if (model::Info(op).typing == model::Typing::kCompare && typing.inputs[0] != typing.inputs[1]) {
    return MixedSignComparison(origin, op, sources, typing, std::move(layout));
  }
  return Apply(origin, op, sources, typing, std::move(layout));
}

NodePtr Copy(Origin origin, const View& source, model::Layout layout) {
  auto node = std::make_shared<Node>(origin, std::move(layout));
  node->Read(source, node->layout().dtype);
  return node;
}

absl::StatusOr<NodePtr> Fill(Origin origin, const Scalar& value, model::Layout layout) {
  const DType dtype = layout.dtype;
  ARRAYD_ASSIGN_OR_RETURN(const model::Element element, model::ToElement(value, dtype));
  auto node = std::make_shared<Node>(origin, std::move(layout));
  node->Read(element, dtype, dtype);
  return node;
}

absl::StatusOr<View> Gathered(Origin origin, const View& source) {
  const View distinct{source.node, WithoutRepeats(source.layout)};
  ARRAYD_ASSIGN_OR_RETURN(model::Layout dense,
                          model::InferCopy(distinct.layout, {.order = model::Order::kKeep}));
  return Repeated(Copy(origin, distinct, std::move(dense)), source.layout.shape);
}

model::Layout WithoutRepeats(model::Layout layout) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] == 0 && layout.shape[axis] > 1) layout.shape[axis] = 1;
  }
  return layout;
}

View Repeated(const NodePtr& node, const model::Dims& shape) {
  return {node, {node->layout().dtype, shape, model::BroadcastStrides(node->layout(), shape)}};
}

absl::StatusOr<NodePtr> Assignment(Origin origin, const Source& source,
                                   const model::Layout& target) {
  ARRAYD_RETURN_IF_ERROR(model::CheckAssignment(target, ArgumentFor(source)));
  ARRAYD_ASSIGN_OR_RETURN(model::Layout layout, model::InferCopy(target, {}));
  if (const View* view = std::get_if<View>(&source)) return Copy(origin, *view, std::move(layout));
  return Fill(origin, std::get<Scalar>(source), std::move(layout));
}

absl::StatusOr<NodePtr> Range(Origin origin, const model::action::Range& range, const Scalar& first,
                              const Scalar& second) {
  const model::Dims shape = {range.count};
  ARRAYD_ASSIGN_OR_RETURN(const model::Layout result, model::DenseLayout(range.dtype, shape));
  if (range.dtype == DType::kInt64 && RealValue(first) == 0 && RealValue(second) == 1) {
    return std::make_shared<Node>(origin, result, Node::Recipe::kPosition);
  }
  const DType dtype =
      range.dtype == DType::kBool ? DType::kInt8 : model::ArithmeticType(range.dtype);
  ARRAYD_ASSIGN_OR_RETURN(const model::Layout working, model::DenseLayout(dtype, shape));
  ARRAYD_ASSIGN_OR_RETURN(const model::Layout counting, model::DenseLayout(DType::kInt64, shape));
  const auto spread = [&](const Scalar& scalar) -> absl::StatusOr<View> {
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr node, Fill(origin, scalar, result));
    return Whole(Copy(origin, Whole(node), working));
  };
  ARRAYD_ASSIGN_OR_RETURN(const View start, spread(first));
  ARRAYD_ASSIGN_OR_RETURN(const View next, spread(second));
  const View position = Whole(std::make_shared<Node>(origin, counting, Node::Recipe::kPosition));

  ARRAYD_ASSIGN_OR_RETURN(const NodePtr step, Elementwise(origin, Op::kSubtract, {next, start}));
  const View count = Whole(Copy(origin, position, working));
  ARRAYD_ASSIGN_OR_RETURN(NodePtr value, Elementwise(origin, Op::kMultiply, {count, Whole(step)}));
  ARRAYD_ASSIGN_OR_RETURN(value, Elementwise(origin, Op::kAdd, {start, Whole(value)}));
  if (!model::IsInteger(dtype)) {
    // The first two elements are as given, even where the step between them rounds.
    for (const auto& [index, given] : {std::pair(int64_t{0}, start), std::pair(int64_t{1}, next)}) {
      ARRAYD_ASSIGN_OR_RETURN(const NodePtr here,
                              Elementwise(origin, Op::kEqual, {position, Scalar{index}}));
      ARRAYD_ASSIGN_OR_RETURN(value,
                              Elementwise(origin, Op::kWhere, {Whole(here), given, Whole(value)}));
    }
  }
  return Copy(origin, Whole(value), result);
}

}  // namespace arrayd::plan
