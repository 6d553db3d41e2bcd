#include <fmt/core.h>

#include <string>

#include "arrayd/kernel_control.h"
#include "client/src/tracing/trace.h"

namespace arrayd::kernel {
namespace {

using client::Replay;
using client::Trace;
using Block = client::Script::Block;
using Exit = client::kernel::Builder::Exit;

// C++ makes the left operand of `&&` and `||` before it begins on the right one, so the statements
// since then are the right one's. `settling` is the truth of `a` that leaves them out.
Value ShortCircuit(const Term& a, const Term& b, bool settling) {
  const Place place = Trace::PlaceOf(a);
  Trace& trace = Trace::Current(place);
  return trace.Define(place, [settling, left = Trace::SlotOf(a), right = Trace::SlotOf(b),
                              block = trace.CutAfter(a)](Replay& replay) {
    client::kernel::Builder& builder = replay.builder();
    const client::kernel::Builder::Variable truth = builder.NewVariable();
    const auto take = [&](int slot) {
      builder.Assign(truth, builder.Weaken(replay.Get(slot), model::DType::kBool));
    };
    const std::function<void()> settle = [] {}, go_on = [&] {
      replay.Run(block);
      if (builder.is_reachable()) take(right);
    };
    take(left);
    builder.If(*builder.Read(truth), settling ? settle : go_on, settling ? go_on : settle);
    return builder.Read(truth).value_or(builder.Constant({false}));
  });
}

void LeaveLoop(Exit Replay::Loop::* which, std::string_view name, Place place) {
  Trace& trace = Trace::Current(place);
  if (!trace.is_in_loop()) client::Refuse(place, fmt::format("{} is in no while_ or for_", name));
  trace.Add(place,
            [which](Replay& replay) { replay.builder().Leave(replay.innermost_loop().*which); });
}

}  // namespace

Value operator&&(const Term& a, const Term& b) { return ShortCircuit(a, b, false); }
Value operator||(const Term& a, const Term& b) { return ShortCircuit(a, b, true); }

void if_(const Term& condition, const Body<>& then, const Body<>& otherwise) {
  const Place place = Trace::PlaceOf(condition);
  Trace& trace = Trace::Current(place);
  Block first = trace.Nested(then.statements);
  Block second = trace.Nested(otherwise.statements);
  trace.Add(place, [truth = Trace::SlotOf(condition), first = std::move(first),
                    second = std::move(second)](Replay& replay) {
    replay.builder().If(replay.Get(truth), [&] { replay.Run(first); }, [&] { replay.Run(second); });
  });
}

void while_(const std::function<Value()>& condition, const Body<>& body, Place place) {
  Trace& trace = Trace::Current(place);
  client::Script::Turn turn = trace.NestedLoop([&] {
    if_({condition(), place}, [] {}, [&] { break_(place); });
    body.statements();
  });
  trace.Add(place, [turn = std::move(turn)](Replay& replay) {
    replay.builder().Loop([&](Exit exit) { replay.RunTurn(turn, exit); }, replay.AssignedIn(turn));
  });
}

void for_(const Term& start, const Term& stop, const Term& step, const Body<Value>& body) {
  const Place place = Trace::PlaceOf(stop);
  Trace& trace = Trace::Current(place);
  int counter = 0;
  client::Script::Turn turn = trace.NestedLoop([&] {
    counter = trace.NewSlot({place});
    body.statements(trace.ValueIn(counter));
  });
  trace.Add(place, [counter, slots = Trace::SlotsOf({start, stop, step}),
                    turn = std::move(turn)](Replay& replay) {
    const std::vector<client::kernel::Value> range = replay.Get(slots);
    replay.builder().For(
        range[0], range[1], range[2],
        [&](const client::kernel::Value& count, Exit exit) {
          replay.Set(counter, count);
          replay.RunTurn(turn, exit);
        },
        replay.AssignedIn(turn));
  });
}

void break_(Place place) { LeaveLoop(&Replay::Loop::whole, "break_", place); }
void continue_(Place place) { LeaveLoop(&Replay::Loop::turn, "continue_", place); }

void return_(const Term& result) { return_({result}); }

void return_(std::initializer_list<Term> results) {
  const Place place = results.size() > 0 ? Trace::PlaceOf(*results.begin()) : Place();
  Trace& trace = Trace::Current(place);
  if (results.size() != trace.script().results) {
    client::Refuse(place, fmt::format("return_ has {} results, but the kernel's lambda returns {}",
                                      results.size(), trace.script().results));
  }
  trace.Add(place, [slots = Trace::SlotsOf(results)](Replay& replay) {
    replay.Return(replay.Get(slots));
  });
}

void fail(std::string_view message, Place place) {
  Trace::Current(place).Add(
      place, [message = std::string(message)](Replay& replay) { replay.builder().Fail(message); });
}

}  // namespace arrayd::kernel
