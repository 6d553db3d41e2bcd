#pragma once

#include <initializer_list>
#include <span>

#include "arrayd/array.h"
#include "arrayd/operand.h"
#include "proto/model/op_table.h"

namespace arrayd::client {

// Any row of the op table, even one that is no public function. A valid `out`, which must be the
// caller's array, takes the result and is returned.
Array ApplyOp(model::Op op, std::span<const Operand> operands, const Array& out = {});

inline Array ApplyOp(model::Op op, std::initializer_list<Operand> operands, const Array& out = {}) {
  return ApplyOp(op, std::span(operands.begin(), operands.size()), out);
}

}  // namespace arrayd::client
