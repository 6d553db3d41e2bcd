#include "client/src/kernel/arithmetic.h"

#include <fmt/core.h>

#include <array>
#include <limits>

#include "client/src/kernel/checks.h"
#include "client/src/kernel/simplifier.h"
#include "client/src/kernel/traced.h"
#include "client/src/ops/ufunc_row.h"
#include "client/src/transport/errors.h"
#include "proto/model/infer.h"
#include "proto/model/plain.h"

namespace arrayd::client::kernel {
namespace {

using model::DType;
using model::ErrorKind;
using model::Kind;
using model::Op;
using model::Typing;
using Operands = absl::InlinedVector<Value, model::kMaxArity>;

Value Typed(Value value) {
  value.weak = false;
  value.if_weak = {};
  value.float_bytes = 0;
  value.literals = {};
  if (value.constant) value.constant->dtype = value.dtype;
  return value;
}

// Its dtype is one that weak values are kept in.
Value Weak(Value value) {
  value.weak = true;
  value.if_weak = {};
  if (value.range.empty()) value.float_bytes = value.constant ? FloatBytesFor(*value.constant) : 8;
  if (value.constant) value.constant->dtype.reset();
  if (value.constant && value.is_integer()) value.literals = value.range;
  return value;
}

model::ElementwiseTyping Infer(std::string_view name, Op op, std::span<const Value> operands) {
  if (std::ssize(operands) != Info(op).arity) {
    Throw(name, ErrorKind::kType,
          fmt::format("takes {} operands, not {}", Info(op).arity, operands.size()));
  }
  const bool compares_integers =
      Info(op).typing == Typing::kCompare && std::ranges::all_of(operands, &Value::is_integer);
  std::array<model::Layout, model::kMaxArity> layouts;
  std::array<model::Scalar, model::kMaxArity> scalars;
  std::array<model::Argument, model::kMaxArity> arguments;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value& value = operands[i];
    // Integers compare exactly, so one that may not fit beside the other keeps its own dtype.
    const bool is_wide =
        compares_integers &&
        (operands[1 - i].weak || !value.range.Within(Range::Of(operands[1 - i].dtype)));
    if (value.weak && !is_wide) {
      scalars[i] = value.constant.value_or(WeakStandIn(value.dtype));
      arguments[i].scalar = &scalars[i];
    } else {
      layouts[i].dtype = value.dtype;
      arguments[i].array = &layouts[i];
    }
  }
  return Check(name, InferElementwise(op, std::span(arguments).first(operands.size())));
}

}  // namespace

void RefuseMixedSigns(std::string_view what) {
  Throw(what, ErrorKind::kType,
        "it may be a uint64 or a signed integer, and no integer dtype holds both: convert one of "
        "them");
}

Value Arithmetic::AddParameter(const ArgumentType& type) {
  const int parameter = code_.AddParameter({type.dtype});
  return {.variable = code_.AddVariable({ir::Variable::Role::kArgument, type.dtype, parameter}),
          .dtype = type.dtype,
          .weak = type.weak,
          .float_bytes = type.float_bytes,
          .range = type.range()};
}

Whole Arithmetic::AddWhole(const ArgumentType& type) {
  if (type.rank == 0 || type.rank > ir::kMaxWholeRank) {
    Throw(
        "whole", ErrorKind::kValue,
        fmt::format("an array to index needs 1 to {} axes, not {}", ir::kMaxWholeRank, type.rank));
  }
  return {code_.AddParameter({type.dtype, type.rank}), type.rank};
}

Value Arithmetic::Constant(const model::Scalar& number) {
  const DType dtype = DefaultType(number);
  const model::Element element = Check("constant", ToElement(number, dtype));
  Value value{.variable = code_.Constant(dtype, element),
              .dtype = dtype,
              .constant = FromElement(element.bytes.data(), dtype)};
  std::visit(
      [&]<class T>(T exact) {
        if constexpr (std::integral<T>) value.range.low = value.range.high = exact;
      },
      value.constant->value);
  return number.dtype ? value : Weak(value);
}

Value Arithmetic::Extent(const Whole& array, int axis) {
  if (axis < -array.rank || axis >= array.rank) {
    Throw("shape", ErrorKind::kIndex,
          fmt::format("an array with {} axes has no axis {}", array.rank, axis));
  }
  return {.variable = code_.Extent(array.parameter, axis < 0 ? axis + array.rank : axis),
          .dtype = DType::kInt64,
          .weak = true,
          .range = {0, Range::Of(DType::kInt64).high}};
}

Value Arithmetic::Gather(const Whole& array, Values indices) {
  if (std::ssize(indices) != array.rank) {
    Throw("index", ErrorKind::kIndex,
          fmt::format("the array has {} axes, and a kernel needs an integer for each, not {}",
                      array.rank, indices.size()));
  }
  Step step{{.kind = Step::Kind::kGather, .source = array.parameter, .label = Label()}};
  for (const Value& given : indices) {
    if (!given.is_integer()) {
      Throw("index", ErrorKind::kIndex,
            fmt::format("it must be an integer, not {}: convert it first", Name(given.dtype)));
    }
    Value index = Typed(given);
    // A huge one is out of range, and must not wrap round to count from the end.
    if (!index.range.Within(Range::Of(DType::kInt64))) {
      index = Apply(Op::kMinimum, {index, Constant({std::numeric_limits<int64_t>::max()})});
    }
    step.inputs.push_back(Cast(index, DType::kInt64).variable);
  }
  const DType dtype = code_.function().parameters[array.parameter].dtype;
  return {.variable = code_.Compute(step, dtype), .dtype = dtype, .range = Range::Of(dtype)};
}

Value Arithmetic::Apply(Op op, Values operands) {
  const model::ElementwiseTyping typing = Infer(Info(op).name, op, operands);
  const DType loop = typing.inputs[operands.size() - 1];
  Operands inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    // numpy.where casts its scalars as arrays, so that an integer out of range wraps.
    const Value input = Cast(op == Op::kWhere ? Typed(operands[i]) : operands[i], typing.inputs[i]);
    inputs.push_back(Cast(input, WorkingType(op, input.dtype)));
  }
  if (op != Op::kWhere && typing.inputs[0] != loop) {
    return CompareAcrossSigns(op, inputs[0], inputs[1]);
  }
  return Cast(op == Op::kPow ? Power(inputs[0], inputs[1]) : Emit(op, inputs), typing.result.dtype);
}

Value Arithmetic::Operate(Op op, Values operands) {
  if (!std::ranges::all_of(operands, &Value::may_be_weak)) return Apply(op, operands);
  if (!std::ranges::all_of(operands, &Value::weak)) return OperateOnEither(op, operands);
  // Python's bools are the integers 0 and 1, except among themselves in logic.
  const bool keeps_bools = op == Op::kBitwiseAnd || op == Op::kBitwiseOr || op == Op::kBitwiseXor ||
                           Info(op).typing == Typing::kLogical ||
                           Info(op).typing == Typing::kCompare;
  Operands inputs(operands.begin(), operands.end());
  for (Value& input : inputs) {
    if (input.is_bool() && !keeps_bools) input = Weaken(input, DType::kInt64);
  }
  if (op == Op::kPow && inputs.back().is_integer() && inputs.back().range.high < 0) {
    inputs.back() = Weaken(inputs.back(), DType::kFloat64);
  }
  Value result = Unwrapped(op, inputs, Apply(op, inputs),
                           "a Python integer needs more than 64 bits: use a float, or to wrap "
                           "around, a NumPy integer");
  result = Weaken(result, result.dtype);
  if (op == Op::kNegative) result.float_bytes = inputs[0].float_bytes;
  return result;
}

// Python would compute with its own integers on some ways here, and with NumPy's on others. The two
// agree unless NumPy's wrap around.
Value Arithmetic::OperateOnEither(Op op, Values operands) {
  if ((op == Op::kAdd || op == Op::kBitwiseInvert) &&
      std::ranges::all_of(operands, &Value::is_bool)) {
    Throw(Info(op).name, ErrorKind::kType,
          "this may be Python's bool, which counts as a number, or NumPy's, which does not: "
          "convert it with int()");
  }
  Value result = Apply(op, operands);
  if (!result.is_integer() && !result.is_bool()) return result;
  result = Unwrapped(op, operands, result,
                     fmt::format("the result does not fit {0}, and an operand may be a Python "
                                 "integer or a NumPy one: give it one type where it is set, with "
                                 "int() or with np.{0}()",
                                 Name(result.dtype)));
  const Range any = Range::Of(result.is_bool() ? DType::kBool : DType::kInt64);
  const auto exact = ExactRange(op, operands[0].weak_range(), operands.back().weak_range());
  result.if_weak = exact && exact->Within(any) ? *exact : any;
  result.range = result.range.With(result.if_weak);
  result.constant.reset();
  return result;
}

Value Arithmetic::Unwrapped(Op op, Values operands, const Value& result, std::string_view message) {
  if (!result.is_integer() ||
      !MayWrapAround(op, result.dtype, operands[0].weak_range(), operands.back().weak_range())) {
    return result;
  }
  const Step step{{.kind = Step::Kind::kApply,
                   .op = op,
                   .inputs = {result.variable, operands[0].variable, operands.back().variable},
                   .label = Label(message)},
                  /*checked=*/true};
  return {.variable = code_.Compute(step, result.dtype),
          .dtype = result.dtype,
          .range = Range::Of(result.dtype)};
}

std::vector<Value> Arithmetic::Call(std::string_view ufunc, Values operands) {
  const UfuncRow& row = FindUfunc(ufunc);
  if (row.formula == nullptr) return {Apply(row.op, operands)};
  Operands inputs(operands.begin(), operands.end());
  if (row.narrowest != DType::kBool) {
    for (Value& input : inputs) input = Cast(input, Promote(input.dtype, row.narrowest));
  }
  const DType loop = Infer(row.name, row.op, inputs).inputs[0];
  const DType arithmetic = ArithmeticType(loop);
  for (Value& input : inputs) input = Cast(Cast(input, loop), arithmetic);
  const auto traced = row.traced(Traced(*this, inputs.front()), Traced(*this, inputs.back()));
  std::vector<Value> results;
  for (int i = 0; i < row.result_count; ++i) {
    const Value& result = traced[i].value();
    results.push_back(result.dtype == arithmetic ? Cast(result, loop) : result);
  }
  return results;
}

bool Arithmetic::MayNotFit(const Value& value, DType dtype) {
  return value.weak && value.is_integer() && IsInteger(dtype) &&
         !value.range.Within(Range::Of(dtype));
}

Step Arithmetic::Conversion(const Value& value, DType dtype) {
  Step step{{.kind = Step::Kind::kMove, .inputs = {value.variable}}};
  if (value.constant) {
    step.inputs[0] = Constant(Check("convert", Converted(*value.constant, dtype))).variable;
  } else if (MayNotFit(value, dtype)) {
    step.checked = true;
    step.label =
        Label(fmt::format("an integer is out of bounds for {}{}", Name(dtype),
                          value.dtype == DType::kUInt64 ? ": compute with np.uint64" : ""));
  }
  return step;
}

Value Arithmetic::Cast(const Value& value, DType dtype) {
  if (value.dtype == dtype) return Typed(value);
  if (value.constant) return Constant(Check("convert", Converted(*value.constant, dtype)));
  const Range all = Range::Of(dtype);
  const bool is_exact = !value.range.empty() && value.range.Within(all);
  Value result{.dtype = dtype, .range = is_exact ? value.range : all};
  Step step = Conversion(value, dtype);
  // A conversion that lost nothing need not come between.
  if (const Step* earlier = code_.DefinitionOf(value.variable);
      earlier != nullptr && earlier->kind == Step::Kind::kMove && !step.checked) {
    const DType first = code_.TypeOf(earlier->inputs[0]);
    const bool was_rounded = IsInteger(first) && !value.is_integer();
    if (!was_rounded && CanCastSafely(first, value.dtype)) step.inputs = earlier->inputs;
  }
  const int source = step.inputs[0];
  result.variable = code_.TypeOf(source) == dtype ? source : code_.Compute(step, dtype);
  return result;
}

Value Arithmetic::Weaken(const Value& value, DType dtype) {
  if (KindOf(value.dtype) == Kind::kComplex && KindOf(dtype) != Kind::kComplex &&
      dtype != DType::kBool) {
    Throw("convert", ErrorKind::kType,
          "a complex number is no real one: take its real part, or its magnitude");
  }
  const DType kept = DefaultType(WeakStandIn(dtype));
  // It is the same number, so a uint64 has to fit.
  return Weak(Cast(value.dtype == DType::kUInt64 ? Weak(value) : value, kept));
}

Value Arithmetic::Complex(const Value& real, const Value& imaginary) {
  // No op joins parts. A product with 1j loses the sign of a zero, and spreads infinity and NaN.
  const DType dtype = Promote(real.dtype, DType::kComplex64);
  const auto upwards = [&](double part) { return Constant({std::complex(0.0, part), dtype}); };
  const Value size = Typed(Apply(Op::kAbs, {imaginary}));
  const Value beyond = Choose(Apply(Op::kIsinf, {size}), upwards(INFINITY), upwards(NAN));
  const Value height =
      Choose(Apply(Op::kIsfinite, {size}), Apply(Op::kMultiply, {size, upwards(1)}), beyond);
  const Value below = Apply(Op::kSubtract, {Apply(Op::kConj, {Cast(real, dtype)}), height});
  return Choose(Apply(Op::kSignbit, {imaginary}), below, Apply(Op::kConj, {below}));
}

Value Arithmetic::Choose(const Value& condition, const Value& a, const Value& b) {
  const std::optional<Value> chosen = TryChoose(condition, a, b);
  if (!chosen) RefuseMixedSigns("the chosen value");
  return *chosen;
}

std::optional<Value> Arithmetic::TryChoose(const Value& condition, const Value& a, const Value& b) {
  const Value test = Cast(condition, DType::kBool);
  if (test.constant) return test.range.low != 0 ? a : b;
  if (a == b) return a;
  Meeting meeting;
  meeting.Add(a);
  meeting.Add(b);
  std::optional<Value> result = meeting.Result();
  if (!result) return std::nullopt;
  // Only the one that is chosen has to fit.
  const Value zero = Constant({int64_t{0}});
  const Value first = MayNotFit(a, result->dtype) ? Choose(test, a, zero) : a;
  const Value second = MayNotFit(b, result->dtype) ? Choose(test, zero, b) : b;
  const std::array inputs{test, Cast(first, result->dtype), Cast(second, result->dtype)};
  result->variable = Emit(Op::kWhere, inputs).variable;
  return result;
}

int Arithmetic::Label(std::string_view message) {
  return code_.Label(message.empty() ? place_ : fmt::format("{}: {}", place_, message));
}

void Arithmetic::FailIf(const Value& condition, std::string_view message) {
  if (code_.is_dead_end || condition.range.high == 0) return;
  const int scope = NewScope();
  code_.Append({{.kind = Step::Kind::kIf, .inputs = {condition.variable}, .source = scope}});
  code_.Append({{.kind = Step::Kind::kFail, .label = Label(message)}});
  code_.Append({{.kind = Step::Kind::kEnd, .source = scope}});
}

Value Arithmetic::CompareAcrossSigns(Op op, const Value& a, const Value& b) {
  const bool first_is_signed = a.dtype == DType::kInt64;
  const Value zero = Number(0, DType::kInt64);
  const Value below = Number(-1, DType::kInt64);
  return Choose(Apply(Op::kLess, {first_is_signed ? a : b, zero}),
                first_is_signed ? Apply(op, {below, zero}) : Apply(op, {zero, below}),
                Apply(op, {Cast(a, DType::kUInt64), Cast(b, DType::kUInt64)}));
}

Value Arithmetic::Power(const Value& base, const Value& exponent) {
  if (exponent.is_integer() && exponent.constant && exponent.range.low >= 0) {
    Value result = Number(1, base.dtype);
    Value square = base;
    for (auto rest = static_cast<uint64_t>(exponent.range.low); rest != 0; rest >>= 1) {
      if ((rest & 1) != 0) result = Apply(Op::kMultiply, {result, square});
      square = Apply(Op::kMultiply, {square, square});
    }
    return result;
  }
  if (exponent.is_integer()) {
    FailIf(Apply(Op::kLess, {exponent, Number(0, exponent.dtype)}),
           "integers take no negative integer powers: make the base a float");
  } else if (const auto exact =
                 exponent.constant ? ExactPower(base.dtype, *exponent.constant) : std::nullopt) {
    if (exact == Op::kSqrt) return Apply(Op::kSqrt, {base});
    return Apply(*exact, {exact == Op::kDivide ? Number(1, base.dtype) : base, base});
  }
  return Emit(Op::kPow, std::array{base, exponent});
}

Value Arithmetic::Emit(Op op, Values operands) {
  if (const std::optional<Value> simpler = Simplify(*this, code_, op, operands)) return *simpler;
  const DType loop = operands.back().dtype;
  Step step{{.kind = Step::Kind::kApply, .op = op}};
  for (const Value& operand : operands) step.inputs.push_back(operand.variable);
  for (size_t i = 0; i < operands.size() && op == Op::kBitwiseAnd; ++i) {
    step.source |= operands[i].range.Within({0, Range::Of(loop).high}) << (1 - i);
  }
  const DType dtype = ResultType(op, loop);
  return {.variable = code_.Compute(step, dtype),
          .dtype = dtype,
          .range = op == Op::kWhere
                       ? operands[1].range.With(operands[2].range)
                       : RangeAfter(op, loop, operands[0].range, operands.back().range)};
}

}  // namespace arrayd::client::kernel
