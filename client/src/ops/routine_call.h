#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

#include "client/src/array/access.h"
#include "client/src/transport/errors.h"

namespace arrayd::client {

// Sends a routine that has one result. Operands after the first are left out if they are not valid.
template <model::IsRoutine Routine>
Array CallRoutine(std::string_view caller, const Routine& routine, const Array& first,
                  std::initializer_list<Array> others = {}) {
  const ArrayState& state = *Access::State(caller, first);
  model::Operation operation{.action = routine, .operands = {state.operand()}};
  Placement placement(state);
  model::Layouts layouts = {&state.layout};
  for (const Array& other : others) {
    if (other.valid()) layouts.push_back(&AddOperand(caller, placement, other, operation));
  }
  return MakeArray(placement, operation,
                   std::move(Check(caller, routine.Infer(layouts)).results[0]));
}

}  // namespace arrayd::client
