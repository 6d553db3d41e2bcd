#include "tests/functions/random_function.h"

#include <algorithm>
#include <map>
#include <utility>

#include "tests/reference/samples.h"

namespace arrayd::ir {
namespace {

using model::DType;
using model::Op;
using Kind = Statement::Kind;
using Role = Variable::Role;

constexpr int kMostDepth = 5;
constexpr int kMostLoopDepth = 2;

template <class Items>
auto& PickFrom(Items& items, reference::Random& random) {
  return items[random.Below(std::ssize(items))];
}

bool IsExactOp(Op op, DType loop) {
  if (model::KindOf(loop) == model::Kind::kComplex &&
      (op == Op::kMultiply || op == Op::kDivide || op == Op::kAbs || op == Op::kSign ||
       op == Op::kSqrt)) {
    return false;
  }
  if (op == Op::kPow || op == Op::kAtan2 || op == Op::kHypot) return false;
  return op <= Op::kSqrt || op == Op::kFmod || op == Op::kNextafter || op == Op::kThreefry ||
         op >= Op::kGcd;
}

class Writer {
 public:
  Writer(uint64_t seed, const FunctionStyle& style)
      : random_(seed), style_(style), dtypes_(style.dtypes) {
    if (dtypes_.empty()) dtypes_ = {AnyOfAllDTypes(), AnyOfAllDTypes()};
    dtypes_.push_back(DType::kInt64);
    function_.labels = {"random"};
    for (const DType dtype : dtypes_) {
      const int parameter = Declare({dtype, 0});
      readable_[dtype].push_back(Add({Role::kArgument, dtype, parameter}));
    }
    for (int rank = 1; rank <= 2 && style.loops_and_gathers; ++rank) {
      wholes_.push_back(Declare({PickFrom(dtypes_, random_), rank}));
    }
    dtypes_.push_back(DType::kBool);
  }

  Function Write() && {
    // So that the locals differ from element to element.
    for (const DType dtype : dtypes_) {
      for (int i = 0; i < 2; ++i) Emit({Kind::kMove, {}, NewLocal(dtype), {AnyArgument()}});
    }
    while (std::ssize(function_.statements) < style_.statements) WriteStatement();
    for (const auto& [dtype, locals] : writable_) {
      for (size_t i = 0; i < 2 && i < locals.size(); ++i) function_.results.push_back(locals[i]);
    }
    function_.results.resize(std::min<size_t>(function_.results.size(), kMaxResults));
    return std::move(function_);
  }

 private:
  bool OneIn(int count) { return random_.Below(count) == 0; }
  DType AnyOfAllDTypes() { return PickFrom(model::kDTypes, random_).dtype; }
  int AnyArgument() { return static_cast<int>(random_.Below(std::ssize(dtypes_) - 1)); }

  int Declare(Parameter parameter) {
    function_.parameters.push_back(parameter);
    return static_cast<int>(function_.parameters.size()) - 1;
  }
  int Add(Variable variable) {
    function_.variables.push_back(variable);
    return static_cast<int>(function_.variables.size()) - 1;
  }
  int NewLocal(DType dtype) {
    const int local = Add({.dtype = dtype});
    readable_[dtype].push_back(local);
    return writable_[dtype].emplace_back(local);
  }
  int Constant(const reference::Value& value) {
    Variable constant{Role::kConstant, value.dtype};
    reference::Encode(value, constant.value.bytes.data());
    return Add(constant);
  }
  int Integer(int64_t number) { return Constant(reference::FromInteger(DType::kInt64, number)); }
  void Emit(Statement statement) { function_.statements.push_back(std::move(statement)); }
  // Into a local that nothing else writes.
  int Temporary(Op op, absl::InlinedVector<int, 4> inputs) {
    const DType loop = function_.variables[inputs.back()].dtype;
    const int target = Add({.dtype = model::ResultType(op, loop)});
    Emit({Kind::kApply, op, target, std::move(inputs)});
    return target;
  }

  int Input(DType dtype) {
    if (!readable_[dtype].empty() && !OneIn(5)) return PickFrom(readable_[dtype], random_);
    const auto sample = OneIn(4) ? reference::Samples : reference::ModestSamples;
    return Constant(sample(dtype, {1}, random_.Bits())[0]);
  }
  int Target(DType dtype) {
    std::vector<int>& locals = writable_[dtype];
    return locals.empty() || OneIn(8) ? NewLocal(dtype) : PickFrom(locals, random_);
  }
  int Condition() {
    if (OneIn(4)) return Input(DType::kBool);
    const DType dtype = model::ArithmeticType(PickFrom(dtypes_, random_));
    return Temporary(OneIn(2) ? Op::kLess : Op::kGreaterEqual, {Input(dtype), Input(dtype)});
  }

  void WriteStatement() {
    const int64_t choice = random_.Below(20);
    const bool may_nest = std::ssize(scopes_) < kMostDepth;
    const bool may_loop = std::ranges::count(scopes_, Kind::kLoop) < kMostLoopDepth;
    if (choice < 3 && may_nest) return WriteIf();
    if (choice == 3 && may_nest) return WriteScope({Kind::kBlock}, [] {});
    if (choice < 6 && style_.loops_and_gathers && may_nest && may_loop) return WriteLoop();
    if (choice == 6 && !scopes_.empty()) {
      return WriteExit({.kind = Kind::kLeave,
                        .source = 1 + static_cast<int>(random_.Below(std::ssize(scopes_)))},
                       Condition());
    }
    if (choice == 7 && style_.faults && OneIn(4)) return WriteExit({Kind::kFail}, Condition());
    if (choice < 10 && style_.loops_and_gathers) return WriteGather();
    if (choice >= 18) {
      const int input = Input(PickFrom(dtypes_, random_));
      return Emit({Kind::kMove, {}, Target(PickFrom(dtypes_, random_)), {input}});
    }
    WriteApply();
  }

  void WriteApply() {
    const DType dtype = PickFrom(dtypes_, random_);
    for (;;) {
      // Arithmetic keeps values varied, which most other ops do not.
      const Op op =
          OneIn(2) ? static_cast<Op>(1 + random_.Below(3)) : PickFrom(model::kOps, random_).op;
      const DType loop = model::WorkingType(op, dtype);
      if (!model::HasLoop(op, loop) || (!style_.inexact_ops && !IsExactOp(op, loop))) continue;
      Statement apply{Kind::kApply, op};
      for (int i = 0; i < model::Info(op).arity; ++i) {
        apply.inputs.push_back(Input(op == Op::kWhere && i == 0 ? DType::kBool : loop));
      }
      apply.target = Target(model::ResultType(op, loop));
      return Emit(std::move(apply));
    }
  }

  void WriteGather() {
    Statement gather{.kind = Kind::kGather, .source = PickFrom(wholes_, random_)};
    const Parameter whole = function_.parameters[gather.source];
    for (int axis = 0; axis < whole.whole_rank; ++axis) {
      int index = Input(DType::kInt64);
      if (!style_.faults || !OneIn(8)) {
        const int extent = Add({Role::kExtent, DType::kInt64, gather.source, axis});
        index = Temporary(Op::kRemainder, {index, extent});
        if (OneIn(3)) index = Temporary(Op::kSubtract, {index, extent});
      }
      gather.inputs.push_back(index);
    }
    gather.target = Target(whole.dtype);
    Emit(std::move(gather));
  }

  void WriteExit(Statement exit, int condition) {
    Emit({.kind = Kind::kIf, .inputs = {condition}});
    Emit(std::move(exit));
    Emit({Kind::kEnd});
  }

  void WriteBody() {
    for (int64_t count = random_.Below(6); count > 0; --count) {
      if (std::ssize(function_.statements) < 2 * style_.statements) WriteStatement();
    }
  }

  template <class Start>
  void WriteScope(Statement opener, Start start) {
    scopes_.push_back(opener.kind);
    Emit(std::move(opener));
    start();
    WriteBody();
    if (OneIn(8)) {
      Emit({.kind = Kind::kLeave, .source = static_cast<int>(random_.Below(std::ssize(scopes_)))});
    }
    Emit({Kind::kEnd});
    scopes_.pop_back();
  }

  void WriteIf() {
    WriteScope({.kind = Kind::kIf, .inputs = {Condition()}}, [&] {
      if (OneIn(2)) return;
      WriteBody();
      Emit({Kind::kElse});
    });
  }

  void WriteLoop() {
    const int turns = OneIn(3) ? Integer(random_.Below(6))
                               : Temporary(Op::kBitwiseAnd, {Input(DType::kInt64), Integer(7)});
    const int counter = Add({.dtype = DType::kInt64});
    Emit({Kind::kMove, {}, counter, {Integer(0)}});
    readable_[DType::kInt64].push_back(counter);
    const bool may_not_end = style_.faults && OneIn(6);
    WriteScope({Kind::kLoop}, [&] {
      WriteExit({.kind = Kind::kLeave, .source = 1},
                may_not_end ? Condition() : Temporary(Op::kGreaterEqual, {counter, turns}));
      Emit({Kind::kApply, Op::kAdd, counter, {counter, Integer(1)}});
    });
  }

  reference::Random random_;
  const FunctionStyle& style_;
  std::vector<DType> dtypes_;
  Function function_;
  std::map<DType, std::vector<int>> readable_;
  std::map<DType, std::vector<int>> writable_;
  std::vector<int> wholes_;
  std::vector<Kind> scopes_;
};

class Mutator {
 public:
  Mutator(Function& function, uint64_t seed) : function_(function), random_(seed) {}

  void Mutate() {
    switch (random_.Below(8)) {
      case 0:
        return ChangeOne(function_.parameters);
      case 1:
        return ChangeOne(function_.results);
      case 2:
      case 3:
        return ChangeOne(function_.variables);
      default:
        return ChangeOne(function_.statements);
    }
  }

 private:
  template <class Items>
  void ChangeOne(Items& items) {
    if (items.empty()) items.emplace_back();
    const auto place = items.begin() + random_.Below(std::ssize(items));
    const auto other = PickFrom(items, random_);
    switch (random_.Below(8)) {
      case 0:
        items.erase(place);
        return;
      case 1:
        items.insert(place, other);
        return;
      case 2:
        return std::swap(*place, PickFrom(items, random_));
      default:
        return Change(*place);
    }
  }

  void Change(int& number) {
    const int64_t choice = random_.Below(8);
    const int64_t bound = choice < 3 ? 4 : std::ssize(function_.variables) + 1;
    number = static_cast<int>(choice == 7 ? random_.Bits() : random_.Below(bound));
  }
  void Change(DType& dtype) { dtype = PickFrom(model::kDTypes, random_).dtype; }
  void Change(Parameter& parameter) {
    random_.Below(2) == 0 ? Change(parameter.dtype) : Change(parameter.whole_rank);
  }

  void Change(Variable& variable) {
    switch (random_.Below(5)) {
      case 0:
        variable.role = static_cast<Role>(random_.Below(4));
        return;
      case 1:
        return Change(variable.dtype);
      case 2:
        return Change(random_.Below(2) == 0 ? variable.parameter : variable.axis);
      default:
        reference::Encode(reference::Samples(variable.dtype, {1}, random_.Bits())[0],
                          variable.value.bytes.data());
    }
  }

  void Change(Statement& statement) {
    switch (random_.Below(7)) {
      case 0:
        statement.kind = static_cast<Kind>(1 + random_.Below(static_cast<int>(Kind::kFail)));
        // It may have had no op, and the decoder lets none through that does not exist.
        [[fallthrough]];
      case 1:
      case 2:
        statement.op = PickFrom(model::kOps, random_).op;
        return;
      case 3:
        return Change(statement.target);
      case 4:
        return Change(random_.Below(4) == 0 ? statement.label : statement.source);
      default:
        return ChangeOne(statement.inputs);
    }
  }

  Function& function_;
  reference::Random random_;
};

}  // namespace

Function RandomFunction(uint64_t seed, const FunctionStyle& style) {
  return Writer(seed, style).Write();
}

void Mutate(Function& function, uint64_t seed) { Mutator(function, seed).Mutate(); }

}  // namespace arrayd::ir
