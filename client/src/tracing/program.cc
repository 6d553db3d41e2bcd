#include <fmt/core.h>

#include <map>
#include <mutex>

#include "arrayd/kernel.h"
#include "client/src/tracing/trace.h"
#include "client/src/transport/fork.h"

namespace arrayd::kernel::detail {

using client::Replay;
using client::Trace;
using client::kernel::ArgumentType;
using client::kernel::Built;

struct Program::State {
  using Types = absl::InlinedVector<ArgumentType, 8>;

  bool TakesWhole(size_t parameter) const {
    return script.slots[script.parameters[parameter]].is_whole;
  }

  void CheckCount(size_t arguments) const {
    if (arguments == script.parameters.size()) return;
    client::Refuse(place, fmt::format("this kernel takes {} arguments, but got {}",
                                      script.parameters.size(), arguments));
  }

  Built Build(const Types& types) const {
    client::kernel::Builder builder(client::ToString(place));
    std::vector<Replay::Argument> arguments;
    for (size_t i = 0; i < types.size(); ++i) {
      if (TakesWhole(i)) {
        if (types[i].rank == 0) {
          client::Refuse(
              place, fmt::format("argument {} is a Whole, and needs an array with axes", i + 1));
        }
        arguments.emplace_back(builder.AddWhole(types[i]));
      } else {
        arguments.emplace_back(builder.AddParameter(types[i]));
      }
    }
    return builder.Finish(Replay::Run(script, arguments, builder));
  }

  const Built& BuiltFor(const Types& types) {
    std::unique_lock lock(built_mutex);
    if (const auto found = built.find(types); found != built.end()) return found->second;
    lock.unlock();
    Built made = Build(types);
    lock.lock();
    return built.try_emplace(types, std::move(made)).first->second;
  }

  Place place;
  client::Script script;
  static inline client::ForkSafeMutex built_mutex;
  std::map<Types, Built> built;
};

Program::Program(const std::function<void()>& record, std::size_t results, Place place)
    : state_(std::make_shared<State>()) {
  state_->place = place;
  state_->script.results = results;
  const Trace trace(state_->script, place);
  record();
}

Value Program::Parameter(std::type_identity<Value>) {
  Trace& trace = Trace::Current({});
  return trace.ValueIn(trace.script().parameters.emplace_back(trace.NewSlot({trace.place()})));
}

Whole Program::Parameter(std::type_identity<Whole>) {
  Trace& trace = Trace::Current({});
  const int slot = trace.NewSlot({.place = trace.place(), .is_whole = true});
  return trace.WholeIn(trace.script().parameters.emplace_back(slot));
}

std::vector<Array> Program::Call(std::span<const Operand> operands) const {
  state_->CheckCount(operands.size());
  State::Types types;
  for (size_t i = 0; i < operands.size(); ++i) {
    types.push_back(client::kernel::TypeOf(operands[i]));
    if (!state_->TakesWhole(i)) types.back().rank = 0;
  }
  auto results = client::kernel::Call(state_->BuiltFor(types), operands);
  return {std::make_move_iterator(results.begin()), std::make_move_iterator(results.end())};
}

std::vector<Value> Program::Inline(std::span<const Argument> arguments) const {
  state_->CheckCount(arguments.size());
  Trace& trace = Trace::Current(state_->place);
  const Place place = state_->place;
  std::vector<int> inputs, outputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Whole* array = std::get_if<Whole>(&arguments[i]);
    if ((array != nullptr) != state_->TakesWhole(i)) {
      client::Refuse(place, fmt::format("argument {} of this kernel must be a {}", i + 1,
                                        array != nullptr ? "Value" : "Whole"));
    }
    inputs.push_back(array != nullptr ? trace.SlotOf(*array, place)
                                      : Trace::SlotOf(std::get<Term>(arguments[i])));
  }
  while (outputs.size() < state_->script.results) outputs.push_back(trace.NewSlot({place}));
  trace.Add(place, [callee = state_, inputs, outputs](Replay& replay) {
    std::vector<Replay::Argument> passed;
    passed.reserve(inputs.size());
    for (const int slot : inputs) passed.push_back(replay.ArgumentAt(slot));
    const auto results = Replay::Run(callee->script, passed, replay.builder());
    for (size_t i = 0; i < results.size(); ++i) replay.Set(outputs[i], results[i]);
  });
  std::vector<Value> results;
  results.reserve(outputs.size());
  for (const int slot : outputs) results.push_back(trace.ValueIn(slot));
  return results;
}

}  // namespace arrayd::kernel::detail
