#pragma once

#include <span>

#include "proto/model/op_table.h"
#include "tests/reference/value.h"

namespace arrayd::reference {

using model::Op;

// What NumPy's loop for the operands' dtype gives. They share a dtype, apart from the condition of
// `where` and integers in a comparison. Throws std::logic_error if there is no such loop here.
Value Apply(Op op, std::span<const Value> operands);

inline Value Apply(Op op, const Value& x) { return Apply(op, {&x, 1}); }
inline Value Apply(Op op, const Value& x, const Value& y) { return Apply(op, std::array{x, y}); }

}  // namespace arrayd::reference
