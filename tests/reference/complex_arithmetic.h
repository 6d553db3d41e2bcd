#pragma once

#include <optional>

#include "proto/model/op_table.h"
#include "tests/reference/value.h"

namespace arrayd::reference {

// The part of Apply that is peculiar to complex numbers. A unary op ignores `y`.
std::optional<Value> ApplyToComplex(model::Op op, const Value& x, const Value& y);

}  // namespace arrayd::reference
