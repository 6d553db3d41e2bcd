#include "client/src/kernel/builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "client/src/kernel/tidying.h"
#include "client/src/transport/errors.h"
#include "proto/codec/function.h"
#include "proto/ir/verifier.h"

namespace arrayd::client::kernel {
namespace {

using model::DType;
using model::Op;
using Kind = Step::Kind;

// Both sides of a branch are computed if they take no more than about the branch itself.
constexpr int kMostStepsWithoutBranch = 8;

bool HasSameType(const std::optional<Value>& a, const std::optional<Value>& b) {
  return a && b ? a->HasTypeOf(*b) : !a && !b;
}

Range ReachOfCounter(const Range& start, const Range& stop, const Range& step) {
  return {step.low < 0 ? std::min(start.low, stop.low + 1) : start.low,
          step.high > 0 ? std::max(start.high, stop.high - 1) : start.high};
}

// Whether a counter's first value beyond `stop` may not fit in 64 bits.
bool MayWrap(const Range& stop, const Range& step) {
  const Range all = Range::Of(DType::kInt64);
  return stop.high - 1 + step.high > all.high || stop.low + 1 + step.low < all.low;
}

}  // namespace

void Builder::Assign(Variable variable, const Value& value) { bindings_[variable.number] = value; }

std::optional<Value> Builder::Read(Variable variable) const {
  const auto found = bindings_.find(variable.number);
  if (found == bindings_.end()) return std::nullopt;
  if (!found->second) RefuseMixedSigns("a variable");
  return found->second;
}

void Builder::If(const Value& condition, Body then, Body otherwise) {
  if (!is_reachable()) return;
  const Value test = Cast(condition, DType::kBool);
  if (test.constant) return test.range.low != 0 ? then() : otherwise();
  const Bindings before = bindings_;
  const auto opener = Open({{.kind = Kind::kIf, .inputs = {test.variable}}});
  then();
  Arrive(scopes_.back(), Mark(Kind::kElse));
  code().ForgetSince(scopes_.back().remembered);
  code().is_dead_end = false;
  bindings_ = before;
  otherwise();
  Arrive(scopes_.back(), Mark(Kind::kEnd));
  const Scope scope = Close();
  if (!TryWithoutBranch(test, opener, scope.arrivals)) Meet(scope.arrivals);
}

void Builder::Block(absl::FunctionRef<void(Exit)> body) {
  if (!is_reachable()) return;
  Open({{.kind = Kind::kBlock}});
  body({scopes_.back().number});
  Arrive(scopes_.back(), Mark(Kind::kEnd));
  Meet(Close().arrivals);
}

void Builder::Loop(absl::FunctionRef<void(Exit)> body, Variables likely) {
  Block([&](Exit exit) { Repeat([&] { body(exit); }, likely); });
}

void Builder::For(const Value& start, const Value& stop, const Value& step, Turn body,
                  Variables likely) {
  const auto bound = [&](const Value& given) {
    if (given.is_integer() || (given.is_bool() && given.weak)) return Weaken(given, DType::kInt64);
    Throw("range", model::ErrorKind::kType,
          fmt::format("it takes integers, not {}: convert with int()", Name(given.dtype)));
  };
  const Value first = bound(start);
  const Value end = bound(stop);
  const Value stride = bound(step);
  const Value zero = Constant({int64_t{0}});
  FailIf(Operate(Op::kEqual, {stride, zero}), "the step of a range must not be zero");
  const Value ascends = Operate(Op::kGreater, {stride, zero});
  const auto is_past = [&](const Value& counter) {
    return Choose(ascends, Operate(Op::kGreaterEqual, {counter, end}),
                  Operate(Op::kLessEqual, {counter, end}));
  };
  const Range reach = ReachOfCounter(first.range, end.range, stride.range);
  const bool may_wrap = MayWrap(end.range, stride.range);

  // The test is at the end of a turn, so a range that is known not to be empty assigns its
  // variables.
  const Variable counter = NewVariable();
  Block([&](Exit exit) {
    const auto leave_if = [&](const Value& condition) {
      If(condition, [&] { Leave(exit); }, [] {});
    };
    leave_if(is_past(first));
    if (!is_reachable()) return;
    Assign(counter, first);
    std::vector changing(likely.begin(), likely.end());
    changing.push_back(counter);
    const auto turn = [&] {
      Value now = *Read(counter);
      now.range = reach;
      now.literals = {};
      body(now, exit);
      const Value next = Weaken(Apply(Op::kAdd, {now, stride}), DType::kInt64);
      counters_.insert(counters_.end(), {now.variable, next.variable});
      const Value wrapped = !may_wrap ? Constant({false})
                                      : Choose(ascends, Operate(Op::kLess, {next, now}),
                                               Operate(Op::kGreater, {next, now}));
      leave_if(Operate(Op::kLogicalOr, {is_past(next), wrapped}));
      Assign(counter, next);
    };
    Repeat(turn, changing);
  });
  bindings_.erase(counter.number);
}

void Builder::Leave(Exit exit) {
  const auto scope = std::ranges::find(scopes_, exit.scope, &Scope::number);
  if (scope == scopes_.end()) {
    Throw("kernel", model::ErrorKind::kValue, "the loop or block to leave has ended already");
  }
  if (!is_reachable()) return;
  Arrive(*scope, code().Append({{.kind = Kind::kLeave, .source = exit.scope}}));
  code().is_dead_end = true;
}

void Builder::Fail(std::string_view message) {
  if (is_reachable()) code().Append({{.kind = Kind::kFail, .label = Label(message)}});
  code().is_dead_end = true;
}

Built Builder::Finish(Values results) {
  ir::Function function = code().function();
  for (const Value& result : results) function.results.push_back(result.variable);
  const std::string name = function.labels[0];
  function = Tidied(std::move(function), {code().steps().begin(), code().steps().end()}, counters_);
  Built built{.bytes = codec::EncodeFunction(function)};
  built.verified = Check(name, ir::Verify(std::move(function)));
  if (built.bytes.size() > ir::kMaxFunctionBytes) {
    Throw(name, model::ErrorKind::kValue,
          fmt::format("it takes {} bytes, but the limit is {}", built.bytes.size(),
                      ir::kMaxFunctionBytes));
  }
  return built;
}

Code::Place Builder::Open(Step step) {
  step.source = scopes_.emplace_back(Scope{NewScope(), code().remembered()}).number;
  return code().Append(step);
}

Code::Place Builder::Mark(Kind kind) {
  return code().Append({{.kind = kind, .source = scopes_.back().number}});
}

void Builder::Arrive(Scope& scope, Code::Place place) {
  if (is_reachable()) scope.arrivals.push_back({place, bindings_});
}

Builder::Scope Builder::Close() {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  code().ForgetSince(scope.remembered);
  code().is_dead_end = scope.arrivals.empty();
  return scope;
}

void Builder::Meet(const std::vector<Arrival>& arrivals) {
  if (arrivals.empty()) return;
  bindings_.clear();
  Bindings differing;
  for (const auto& [number, first] : arrivals[0].bindings) {
    Meeting meeting;
    bool is_everywhere = true;
    bool is_same = true;
    bool has_conflict = false;
    for (const Arrival& arrival : arrivals) {
      const auto found = arrival.bindings.find(number);
      is_everywhere &= found != arrival.bindings.end();
      if (!is_everywhere) break;
      is_same &= found->second == first;
      has_conflict |= !found->second;
      if (found->second) meeting.Add(*found->second);
    }
    if (!is_everywhere) continue;
    std::optional<Value>& met = bindings_[number];
    if (!has_conflict) met = is_same ? first : meeting.Result();
    if (!met || is_same) continue;
    met->variable = code().AddLocal(met->dtype);
    differing[number] = met;
  }
  for (const Arrival& arrival : arrivals) MoveTogether(arrival.place, arrival.bindings, differing);
}

bool Builder::TryWithoutBranch(const Value& condition, Code::Place opener,
                               const std::vector<Arrival>& arrivals) {
  if (arrivals.size() != 2) return false;
  int cost = 0;
  for (auto step = std::next(opener); step != arrivals[1].place; ++step) {
    if (step == arrivals[0].place) continue;
    if ((step->kind != Kind::kMove && step->kind != Kind::kApply) || step->checked) return false;
    cost += ir::StepsIn(code().function(), *step);
    if (cost > kMostStepsWithoutBranch) return false;
  }
  for (const auto marker : {opener, arrivals[0].place, arrivals[1].place}) {
    code().steps().erase(marker);
  }
  bindings_.clear();
  for (const auto& [number, a] : arrivals[0].bindings) {
    const auto other = arrivals[1].bindings.find(number);
    if (other == arrivals[1].bindings.end()) continue;
    const std::optional<Value>& b = other->second;
    bindings_[number] = a && b ? TryChoose(condition, *a, *b) : std::nullopt;
  }
  return true;
}

// It first supposes that a variable keeps its value, and its type, until a turn shows otherwise.
void Builder::Repeat(Body body, Variables likely) {
  const Bindings before = bindings_;
  std::map<int, Meeting> changing;
  for (const Variable variable : likely) {
    const auto first = before.find(variable.number);
    if (first != before.end() && first->second) changing[variable.number].Add(*first->second);
  }
  const auto opener = Open({{.kind = Kind::kLoop, .label = Label()}});
  std::vector<size_t> arrivals_before;
  arrivals_before.reserve(scopes_.size());
  for (const Scope& scope : scopes_) arrivals_before.push_back(scope.arrivals.size());

  Bindings carried;
  do {
    code().steps().erase(std::next(opener), code().steps().end());
    code().ForgetSince(scopes_.back().remembered);
    for (size_t i = 0; i < scopes_.size(); ++i) scopes_[i].arrivals.resize(arrivals_before[i]);
    bindings_ = before;
    for (const auto& [number, meeting] : changing) {
      std::optional<Value> value = meeting.Result();
      if (value) {
        value->variable = code().AddLocal(value->dtype);
        value->range = Range::Of(value->dtype).With(value->if_weak);
      }
      bindings_[number] = carried[number] = value;
    }
    body();
  } while (is_reachable() && Widen(changing, before, carried));

  MoveTogether(opener, before, carried);
  const auto end = Mark(Kind::kEnd);
  if (is_reachable()) {
    MoveTogether(end, bindings_, carried);
  } else {
    opener->kind = Kind::kBlock;
  }
  Close();
}

// After a turn. Returns whether it has to be made again.
bool Builder::Widen(std::map<int, Meeting>& changing, const Bindings& before,
                    const Bindings& carried) const {
  bool has_widened = false;
  for (const auto& [number, first] : before) {
    const std::optional<Value>& last = bindings_.at(number);
    const auto head = carried.find(number);
    if (!first || (head == carried.end() && last == first)) continue;
    Meeting& meeting = changing[number];
    meeting.Add(*first);
    last ? meeting.Add(*last) : meeting.AddConflict();
    const bool was_typed = head != carried.end() && head->second && !head->second->weak;
    if (was_typed && last && !last->weak_range().Within(head->second->if_weak)) {
      meeting.AllowAnyWeak();
    }
    has_widened |= head == carried.end() || !HasSameType(meeting.Result(), head->second);
  }
  return has_widened;
}

// Every value is read before any is overwritten.
void Builder::MoveTogether(Code::Place place, const Bindings& from, const Bindings& to) {
  std::set<int> overwritten;
  for (const auto& [number, target] : to) {
    if (target && from.at(number)->variable != target->variable)
      overwritten.insert(target->variable);
  }
  std::vector<Step> moves;
  for (const auto& [number, target] : to) {
    if (!target || !overwritten.contains(target->variable)) continue;
    Step move = Conversion(*from.at(number), target->dtype);
    if (overwritten.contains(move.inputs[0])) {
      move.target = code().AddLocal(target->dtype);
      code().steps().insert(place, move);
      move = {{.kind = Kind::kMove, .inputs = {move.target}}};
    }
    move.target = target->variable;
    moves.push_back(move);
  }
  code().steps().insert(place, moves.begin(), moves.end());
}

}  // namespace arrayd::client::kernel
