#include "client/src/ops/factorize.h"

#include "client/src/array/results.h"
#include "client/src/transport/errors.h"

namespace arrayd::client {

Factors Factorize(std::string_view caller, const model::action::Factorize& routine, const Array& a,
                  const Array& b) {
  const ArrayState& first = *Access::State(caller, a);
  model::Operation operation{.action = routine, .operands = {first.operand()}};
  Placement placement(first);
  model::Layouts layouts = {&first.layout};
  if (routine.arity().least_operands > 1) {
    layouts.push_back(&AddOperand(caller, placement, b, operation));
  }
  model::RoutineTyping typing = Check(caller, routine.Infer(layouts));

  Factors factors(typing.results.size());
  MakeArrays(placement, operation, std::span(typing.results), std::span(factors));
  return factors;
}

}  // namespace arrayd::client
