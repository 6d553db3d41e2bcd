#include "client/src/kernel/checks.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace arrayd::client::kernel {
namespace {

using model::DType;
using model::Op;
using Kind = Step::Kind;

// Whether the low bits of a step's result depend only on the low bits of that input.
bool NeedsOnlyLowBits(const ir::Function& function, const Step& step, size_t input) {
  if (step.kind == Kind::kMove) {
    return function.variables[step.target].dtype == function.variables[step.inputs[0]].dtype;
  }
  if (step.kind != Kind::kApply) return false;
  if (step.checked) return true;
  if (step.op == Op::kWhere) return input > 0;
  if (step.op == Op::kBitwiseLeftShift) return input == 0;
  return step.op == Op::kAdd || step.op == Op::kSubtract || step.op == Op::kMultiply ||
         step.op == Op::kNegative || step.op == Op::kBitwiseInvert || step.op == Op::kBitwiseAnd ||
         step.op == Op::kBitwiseOr || step.op == Op::kBitwiseXor;
}

// The variables of which more matters than the bits that their dtypes hold.
std::vector<bool> FindExact(const ir::Function& function, const std::vector<Step>& steps) {
  std::vector<bool> is_exact(function.variables.size());
  for (const int result : function.results) is_exact[result] = true;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      const bool is_and = step->kind == Kind::kApply && step->op == Op::kBitwiseAnd;
      for (size_t i = 0; i < step->inputs.size(); ++i) {
        if (is_exact[step->inputs[i]] || (is_and && (step->source >> i & 1) != 0)) continue;
        if (NeedsOnlyLowBits(function, *step, i) && !is_exact[step->target]) continue;
        is_exact[step->inputs[i]] = has_grown = true;
      }
    }
  }
  return is_exact;
}

class Checker {
 public:
  explicit Checker(ir::Function& function) : function_(function) {}

  std::vector<Step> Run(const std::vector<Step>& steps) && {
    const std::vector<bool> is_exact = FindExact(function_, steps);
    for (const Step& step : steps) {
      if (!step.checked) {
        all_.push_back(step);
        continue;
      }
      if (step.kind == Kind::kMove) {
        FailIf(DoesNotFit(step), step.label);
      } else if (is_exact[step.target]) {
        FailIf(HasWrapped(step), step.label);
      }
      all_.push_back({{.kind = Kind::kMove, .target = step.target, .inputs = {step.inputs[0]}}});
    }
    return std::move(all_);
  }

 private:
  int DoesNotFit(const Step& move) {
    const int value = move.inputs[0];
    const Range given = Range::Of(TypeOf(value)), wanted = Range::Of(TypeOf(move.target));
    const auto beyond = [&](Op op, long double bound) {
      return Apply(op, {value, Constant({static_cast<int64_t>(bound)}, TypeOf(value))});
    };
    if (given.low >= wanted.low) return beyond(Op::kGreater, wanted.high);
    if (given.high <= wanted.high) return beyond(Op::kLess, wanted.low);
    return Apply(Op::kLogicalOr,
                 {beyond(Op::kLess, wanted.low), beyond(Op::kGreater, wanted.high)});
  }

  // Wrapping changes a result by a multiple of 2**bits, which is far more than doubles round by.
  int HasWrapped(const Step& step) {
    const int result = step.inputs[0], a = step.inputs[1], b = step.inputs[2];
    const auto is_int64 = [&](int variable) { return TypeOf(variable) == DType::kInt64; };
    if (step.op == Op::kAdd && std::ranges::all_of(step.inputs, is_int64)) {
      const int signs = Apply(Op::kBitwiseAnd, {Apply(Op::kBitwiseXor, {a, result}),
                                                Apply(Op::kBitwiseXor, {b, result})});
      return Apply(Op::kLess, {signs, Constant({int64_t{0}}, DType::kInt64)});
    }
    const int error = Apply(Op::kSubtract, {InDoubles(step.op, a, b), AsDouble(result)});
    const double half_way = std::ldexp(1.0, 8 * SizeOf(TypeOf(result)) - 1);
    return Apply(Op::kGreater, {Apply(Op::kAbs, {error}), Constant({half_way}, DType::kFloat64)});
  }

  int InDoubles(Op op, int a, int b) {
    if (op == Op::kBitwiseInvert) return Apply(Op::kNegative, {AsDouble(a)});
    if (Info(op).arity == 1) return Apply(op, {AsDouble(a)});
    return Apply(op == Op::kBitwiseLeftShift ? Op::kLdexp : op, {AsDouble(a), AsDouble(b)});
  }

  void FailIf(int condition, int label) {
    all_.push_back({{.kind = Kind::kIf, .inputs = {condition}, .source = --scope_}});
    all_.push_back({{.kind = Kind::kFail, .label = label}});
    all_.push_back({{.kind = Kind::kEnd, .source = scope_}});
  }

  int AsDouble(int variable) {
    const int target = Add({.dtype = DType::kFloat64});
    all_.push_back({{.kind = Kind::kMove, .target = target, .inputs = {variable}}});
    return target;
  }

  int Apply(Op op, absl::InlinedVector<int, 4> inputs) {
    const int target = Add({.dtype = ResultType(op, TypeOf(inputs[0]))});
    all_.push_back({{Kind::kApply, op, target, std::move(inputs)}});
    return target;
  }

  int Constant(const model::Scalar& number, DType dtype) {
    return Add({.role = ir::Variable::Role::kConstant,
                .dtype = dtype,
                .value = *ToElement(number, dtype)});
  }

  int Add(const ir::Variable& variable) {
    function_.variables.push_back(variable);
    return static_cast<int>(function_.variables.size()) - 1;
  }

  DType TypeOf(int variable) const { return function_.variables[variable].dtype; }

  ir::Function& function_;
  std::vector<Step> all_;
  int scope_ = 0;  // The builder's own are positive.
};

}  // namespace

bool MayWrapAround(Op op, DType dtype, const Range& a, const Range& b) {
  const bool is_unary = op == Op::kNegative || op == Op::kAbs || op == Op::kBitwiseInvert;
  const bool adds = op == Op::kAdd || op == Op::kSubtract;
  if (!is_unary && !adds && op != Op::kMultiply && op != Op::kPow && op != Op::kBitwiseLeftShift) {
    return false;
  }
  // Counting never gets from a usual number to the end of 64 bits, and is in every loop.
  const Range small{-0x1p32L, 0x1p32L};
  if (dtype == DType::kInt64 && (is_unary || (adds && (a.Within(small) || b.Within(small))))) {
    return false;
  }
  const std::optional<Range> exact = ExactRange(op, a, b);
  return !exact || !exact->Within(Range::Of(dtype));
}

std::vector<Step> WithChecks(ir::Function& function, const std::vector<Step>& steps) {
  return Checker(function).Run(steps);
}

}  // namespace arrayd::client::kernel
