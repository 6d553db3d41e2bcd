#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/cpu/user/lanes/lane_arithmetic.h"
#include "kernels/cpu/user/lanes/lane_builder.h"
#include "kernels/cpu/user/lanes/lane_code.h"
#include "proto/ir/divergence.h"

namespace arrayd::kernels::cpu::user {
namespace {

using ir::Statement;
using model::DType;
using model::Op;
using Kind = Instruction::Kind;
using Reach = Value::Reach;
using Role = ir::Variable::Role;

// Fewer steps are quicker to take for no lane than to test for.
constexpr int64_t kStepsWorthSkipping = 24;
// Of instructions. It bounds the time of assembling.
constexpr int kMostForMachineCode = 8000;

class Lowering {
 public:
  Lowering(const ir::Verified& verified, const Form& form)
      : verified_(verified),
        function_(verified.function()),
        statements_(function_.statements),
        form_(form),
        is_one_element_(form.width == Form::Width::kOneElement),
        divergence_(ir::FindDivergence(verified, is_one_element_ ? ~uint32_t{0} : form.uniform)),
        b_(form.target),
        homes_(function_.variables.size()),
        arguments_(function_.parameters.size()),
        assignments_(function_.variables.size()) {
    steps_before_.push_back(0);
    for (const Statement& statement : statements_) {
      if (statement.assigns()) ++assignments_[statement.target];
      steps_before_.push_back(steps_before_.back() + ir::StepsIn(function_, statement));
    }
  }

  std::optional<LaneCode> Run(GiveWay give_way) && {
    for (size_t i = 0; i < function_.variables.size(); ++i) {
      if (divergence_.live_at_start[i]) Initialize(static_cast<int>(i));
    }
    if (form_.counts_exactly) {
      steps_ = b_.NewVariable(DType::kInt64, !is_one_element_);
      b_.Assign(steps_, b_.Number(DType::kInt64, 0));
    }
    for (; position_ < std::ssize(statements_); ++position_) {
      if (form_.target != Form::Target::kLoops && b_.size() > kMostForMachineCode)
        return std::nullopt;
      give_way();
      Follow(statements_[position_]);
    }
    for (size_t i = 0; i < function_.results.size(); ++i) Store(static_cast<int>(i));
    return std::move(b_).Finish();
  }

 private:
  // The lanes that are running.
  struct Lanes {
    ValueId mask = kNoValue;  // Absent for all.
    bool has_some = true;     // Whether that is certain.
    // Where the next lanes wait.
    int join_label = 0;
    int join_position = 0;
  };

  struct Scope {
    int opener;
    int end_label;
    int inner_label;  // At the head of a loop, or the other side of a branch.
    Lanes outside;
    ValueId otherwise = kNoValue;  // The mask of the other side.
  };

  // A bool, or its opposite.
  struct Condition {
    ValueId value;
    bool holds;
  };

  LaneArithmetic Arithmetic() { return {b_, lanes_.mask}; }
  DType TypeOf(int variable) const { return function_.variables[variable].dtype; }

  const Held& HomeOf(int variable) {
    Held& home = homes_[variable];
    if (home[0] != kNoValue) return home;
    for (int part = 0; part < PartsOf(TypeOf(variable)); ++part) {
      home[part] = b_.NewVariable(HeldAs(TypeOf(variable)), divergence_.varying[variable]);
    }
    return home;
  }

  void Initialize(int position) {
    const ir::Variable& variable = function_.variables[position];
    const DType held = HeldAs(variable.dtype);
    const DType stored = StoredAs(variable.dtype);
    for (int part = 0; part < PartsOf(variable.dtype); ++part) {
      const int offset = part * model::SizeOf(stored);
      ValueId& home = homes_[position][part];
      if (variable.role == Role::kLocal && assignments_[position] > 0) {
        b_.Assign(HomeOf(position)[part], b_.Number(held, 0));
      } else if (variable.role == Role::kExtent) {
        home = Take(Input::Kind::kExtent, variable.parameter, variable.axis);
      } else if (variable.role != Role::kArgument) {
        home = b_.Constant(held, HeldBits(&variable.value.bytes[offset], stored));
      } else if ((form_.uniform >> variable.parameter & 1) != 0) {
        home = b_.Take(
            {Input::Kind::kArgument, held, variable.parameter, static_cast<uint64_t>(offset)});
      } else {
        ValueId& argument = arguments_[variable.parameter][part];
        if (argument == kNoValue) {
          argument =
              Load({false, variable.parameter, stored, model::SizeOf(variable.dtype), offset});
        }
        home = argument;
      }
    }
  }

  ValueId Take(Input::Kind kind, int parameter, uint64_t bits) {
    return b_.Take({kind, DType::kInt64, parameter, bits});
  }

  ValueId Load(const ElementStream& stream) {
    const ValueId loaded = b_.ComputeHere({.kind = Kind::kLoad, .number = b_.NewStream(stream)},
                                          stream.held(), !is_one_element_);
    return Arithmetic().Convert(loaded, stream.held(), HeldAs(stream.stored))[0];
  }

  void Store(int result) {
    const DType dtype = TypeOf(function_.results[result]);
    const DType stored = StoredAs(dtype);
    for (int part = 0; part < PartsOf(dtype); ++part) {
      const ElementStream stream{true, result, stored, model::SizeOf(dtype),
                                 part * model::SizeOf(stored)};
      ValueId value = HomeOf(function_.results[result])[part];
      value = Arithmetic().Convert(value, HeldAs(dtype), stream.held())[0];
      if (!is_one_element_) value = b_.WithReach(value, Reach::kVarying);
      Add(Kind::kStore, b_.NewStream(stream), value);
    }
  }

  void Add(Kind kind, int number, ValueId input = kNoValue) {
    b_.Add({.kind = kind, .in = {input, kNoValue, kNoValue}, .number = number});
  }

  void Follow(const Statement& statement) {
    using enum Statement::Kind;
    if (!lanes_.has_some && statement.kind != kElse && statement.kind != kEnd &&
        steps_before_[lanes_.join_position] - steps_before_[position_] >= kStepsWorthSkipping) {
      MakeSureOfSome();
    }
    if (statement.assigns()) return Assign(statement);
    if (statement.kind == kIf && LeavesAtOnce()) return;
    if (statement.opens_scope()) return Open(statement);
    if (statement.kind == kElse) return TurnToOtherSide();
    if (statement.kind == kEnd) return Close();
    if (statement.kind == kFail) {
      Add(Kind::kFail, position_, lanes_.mask);
    } else {
      Leave(position_, std::nullopt);
    }
    // Nothing comes to the rest of this side.
    const int opener = scopes_.empty() ? -1 : scopes_.back().opener;
    const int rest_ends = opener < 0                              ? std::ssize(statements_)
                          : position_ < verified_.else_of(opener) ? verified_.else_of(opener)
                                                                  : verified_.end_of(opener);
    position_ = rest_ends - 1;
  }

  // What loops, fails or gathers for all lanes at once must not run for none.
  void MakeSureOfSome() {
    if (!std::exchange(lanes_.has_some, true)) {
      Add(Kind::kJumpIfNone, lanes_.join_label, lanes_.mask);
    }
  }

  void Assign(const Statement& statement) {
    const DType dtype = TypeOf(statement.target);
    for (const int input : statement.inputs) HomeOf(input);
    const Held value = Compute(statement);
    const bool keeps_old = divergence_.diverges[position_] && lanes_.mask != kNoValue;
    if (assignments_[statement.target] == 1 && homes_[statement.target][0] == kNoValue &&
        !keeps_old) {
      for (int part = 0; part < PartsOf(dtype); ++part) {
        homes_[statement.target][part] = b_.Snapshot(value[part]);
      }
      return;
    }
    const Held& home = HomeOf(statement.target);
    for (int part = 0; part < PartsOf(dtype); ++part) {
      b_.Assign(home[part],
                keeps_old ? b_.Where(lanes_.mask, value[part], home[part]) : value[part]);
    }
  }

  Held Compute(const Statement& statement) {
    if (statement.kind == Statement::Kind::kGather) return Gather(statement);
    const DType dtype = TypeOf(statement.inputs.back());
    HeldInputs in;
    for (size_t i = 0; i < statement.inputs.size(); ++i) in[i] = homes_[statement.inputs[i]];
    if (statement.kind == Statement::Kind::kApply) {
      return Arithmetic().Apply(statement.op, dtype, in);
    }
    return Arithmetic().Convert(in[0], dtype, TypeOf(statement.target));
  }

  Held Gather(const Statement& statement) {
    constexpr DType kIndex = DType::kInt64;
    const DType dtype = TypeOf(statement.target);
    const bool is_dense = (form_.dense >> statement.source & 1) != 0;
    const int rank = static_cast<int>(statement.inputs.size());
    ValueId offset = kNoValue;
    for (int axis = 0; axis < rank; ++axis) {
      ValueId term = CheckIndex(statement, axis);
      if (!is_dense || axis < rank - 1) {
        term = b_.Apply(Op::kMultiply, kIndex, term,
                        Take(Input::Kind::kStride, statement.source, axis));
      }
      offset = axis == 0 ? term : b_.Apply(Op::kAdd, kIndex, offset, term);
    }
    const DType stored = dtype == DType::kBool ? DType::kUInt8 : StoredAs(dtype);
    Held gathered;
    for (int part = 0; part < PartsOf(dtype); ++part) {
      const ValueId address =
          Take(Input::Kind::kAddress, statement.source, part * model::SizeOf(stored));
      gathered[part] = b_.ComputeHere({.kind = Kind::kGather,
                                       .dtype = stored,
                                       .in = {address, offset, kNoValue},
                                       .number = is_dense ? model::SizeOf(stored) : 1},
                                      HeldAs(stored), b_[offset].is_varying());
    }
    return dtype == DType::kBool ? Arithmetic().Convert(gathered, stored, dtype) : gathered;
  }

  // Counted from the start. Lanes that wait have zero, or another index in range.
  ValueId CheckIndex(const Statement& statement, int axis) {
    constexpr DType kIndex = DType::kInt64;
    const ValueId index = homes_[statement.inputs[axis]][0];
    const ValueId extent = Take(Input::Kind::kExtent, statement.source, axis);
    Instruction check{
        .kind = Kind::kIndex, .axis = static_cast<uint8_t>(axis), .number = position_};
    if (!b_[index].is_varying()) {
      MakeSureOfSome();
      check.in = {b_.WithReach(index, b_.UniformReach(kIndex)), extent, kNoValue};
      return b_.ComputeHere(check, kIndex, false);
    }
    if (form_.target == Form::Target::kLoops) {
      check.in = {index, extent, lanes_.mask};
      return b_.ComputeHere(check, kIndex, true);
    }
    const ValueId zero = b_.Number(kIndex, 0);
    const ValueId from_start = b_.Where(Arithmetic().Compare(Op::kLess, kIndex, index, zero),
                                        b_.Apply(Op::kAdd, kIndex, index, extent), index);
    const Condition fits{Arithmetic().Compare(Op::kLess, DType::kUInt64, from_start, extent), true};
    check.kind = Kind::kFail;
    check.in = {LanesWhere(fits, false), index, kNoValue};
    b_.Add(check);
    // Not even a processor that guesses wrongly about the check reads out of range.
    return b_.Where(LanesWhere(fits, true), from_start, zero);
  }

  // Of the kIf at hand. It sees through a `not` just before.
  Condition ConditionHere() {
    const int variable = statements_[position_].inputs[0];
    if (position_ > 0) {
      const Statement& before = statements_[position_ - 1];
      if (before.kind == Statement::Kind::kApply && before.op == Op::kLogicalNot &&
          before.target == variable && before.inputs[0] != variable) {
        return {HomeOf(before.inputs[0])[0], false};
      }
    }
    return {HomeOf(variable)[0], true};
  }

  // The running lanes for which the condition is `wanted`.
  ValueId LanesWhere(const Condition& condition, bool wanted) {
    const bool is_plain = condition.holds == wanted;
    if (lanes_.mask == kNoValue) {
      return is_plain ? condition.value : Arithmetic().Not(condition.value);
    }
    return is_plain ? b_.Apply(Op::kBitwiseAnd, DType::kBool, lanes_.mask, condition.value)
                    : Arithmetic().AndNot(lanes_.mask, condition.value);
  }

  ValueId NewMask(ValueId lanes) {
    const ValueId mask = b_.NewVariable(DType::kBool, true);
    b_.Assign(mask, lanes == kNoValue ? b_.Number(DType::kBool, 1) : lanes);
    return mask;
  }

  void Open(const Statement& statement) {
    const bool is_loop = statement.kind == Statement::Kind::kLoop;
    if (is_loop) MakeSureOfSome();
    Scope scope{position_, b_.NewLabel(), b_.NewLabel(), lanes_};
    const int end = verified_.end_of(position_);
    const int otherwise = verified_.else_of(position_);
    const int otherwise_label = otherwise == end ? scope.end_label : scope.inner_label;
    const bool is_branch = statement.kind == Statement::Kind::kIf;
    const Condition condition = is_branch ? ConditionHere() : Condition{};
    if (divergence_.diverges[position_]) {
      if (otherwise != end) scope.otherwise = NewMask(LanesWhere(condition, false));
      lanes_ = {NewMask(LanesWhere(condition, true)), false, otherwise_label, otherwise};
    } else {
      if (divergence_.is_awaited[position_]) {
        lanes_ = {NewMask(lanes_.mask), lanes_.has_some, scope.end_label, end};
      }
      if (is_branch) {
        Add(condition.holds ? Kind::kJumpIfNone : Kind::kJumpIfAny, otherwise_label,
            condition.value);
      }
    }
    scopes_.push_back(scope);
    if (!is_loop) return;
    Add(Kind::kLoop, scope.inner_label);
    CountTurn();
  }

  void CountTurn() {
    constexpr DType kCount = DType::kInt64;
    const uint64_t steps = verified_.steps_of_turn(position_);
    Add(Kind::kTurn, b_.InputNumber({Input::Kind::kConstant, kCount, 0, steps}));
    if (!form_.counts_exactly) return;
    const ValueId sum = b_.Apply(Op::kAdd, kCount, steps_, b_.Constant(kCount, steps));
    b_.Assign(steps_, lanes_.mask == kNoValue ? sum : b_.Where(lanes_.mask, sum, steps_));
    Add(Kind::kFail, position_,
        Arithmetic().Compare(Op::kLess, kCount, Take(Input::Kind::kMostSteps, 0, 0), steps_));
  }

  void TurnToOtherSide() {
    const Scope& scope = scopes_.back();
    if (scope.otherwise == kNoValue) {
      Add(Kind::kJump, scope.end_label);
      lanes_.has_some = scope.outside.has_some;
    } else {
      lanes_ = {scope.otherwise, false, scope.end_label, verified_.end_of(position_)};
    }
    Add(Kind::kLabel, scope.inner_label);
  }

  void Close() {
    const Scope scope = scopes_.back();
    scopes_.pop_back();
    if (statements_[scope.opener].kind == Statement::Kind::kLoop) {
      MakeSureOfSome();
      Add(Kind::kRepeat, scope.inner_label);
    }
    Add(Kind::kLabel, scope.end_label);
    lanes_ = scope.outside;
  }

  // Takes a whole kIf that does nothing but leave on one of its sides, if this is one.
  bool LeavesAtOnce() {
    const int end = verified_.end_of(position_);
    const int otherwise = verified_.else_of(position_);
    const bool on_first_side = otherwise == position_ + 2 && end <= otherwise + 1;
    const bool on_other_side = otherwise == position_ + 1 && end == otherwise + 2;
    if (!on_first_side && !on_other_side) return false;
    const int leave = position_ + (on_first_side ? 1 : 2);
    if (statements_[leave].kind != Statement::Kind::kLeave || statements_[leave].source == 0) {
      return false;
    }
    Condition condition = ConditionHere();
    condition.holds = condition.holds == on_first_side;
    Leave(leave, condition);
    position_ = end;
    return true;
  }

  void Leave(int position, const std::optional<Condition>& condition) {
    const auto target = std::ranges::find(scopes_, verified_.opener_of(position), &Scope::opener);
    if (!divergence_.diverges[position]) {
      if (!condition) return Add(Kind::kJump, target->end_label);
      return Add(condition->holds ? Kind::kJumpIfAny : Kind::kJumpIfNone, target->end_label,
                 condition->value);
    }
    const ValueId leaving = condition ? LanesWhere(*condition, true) : lanes_.mask;
    ValueId cleared = lanes_.mask;
    for (auto scope = scopes_.end() - 1; scope != target; --scope) {
      scope->outside.has_some = false;
      if (std::exchange(cleared, scope->outside.mask) == scope->outside.mask) continue;
      b_.Assign(cleared, Arithmetic().AndNot(cleared, leaving));
    }
    lanes_.has_some = false;
    // The mask of a branch that ends here is not looked at again.
    if (!condition && divergence_.diverges[scopes_.back().opener]) return;
    b_.Assign(lanes_.mask, condition ? LanesWhere(*condition, false) : b_.Number(DType::kBool, 0));
  }

  const ir::Verified& verified_;
  const ir::Function& function_;
  const std::vector<Statement>& statements_;
  const Form& form_;
  const bool is_one_element_;
  const ir::Divergence divergence_;
  LaneBuilder b_;
  std::vector<Held> homes_;            // For each variable.
  std::vector<Held> arguments_;        // For each parameter.
  std::vector<int> assignments_;       // How many each variable has.
  std::vector<int64_t> steps_before_;  // For each statement, and the end.
  ValueId steps_ = kNoValue;
  int position_ = 0;
  Lanes lanes_;
  std::vector<Scope> scopes_;
};

}  // namespace

std::optional<LaneCode> Lower(const ir::Verified& function, const Form& form, GiveWay give_way) {
  return Lowering(function, form).Run(give_way);
}

}  // namespace arrayd::kernels::cpu::user
