#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "arrayd/array.h"
#include "proto/model/operation.h"

// The steps that sorts, running results and statistics share.
namespace arrayd::client {

// Undoes `transpose(axes)`.
Array Untransposed(const Array& transposed, const std::vector<int64_t>& axes);

// A running result, whose axes lie in memory as those of `a` do.
Array Accumulated(std::string_view caller, const Array& a, model::action::Accumulate accumulate);

// A number as an array without axes, beside `other`.
Array ArrayBeside(const Array& other, const Operand& operand);

bool IsInexact(std::string_view caller, const Array& a);
void RequireReal(std::string_view caller, std::string_view name, const Array& a);
void RequireOneAxis(std::string_view caller, std::string_view name, const Array& a);

// Waits, and throws a value error unless all of `conditions` hold. For a rule about data that no
// operation of the daemon checks.
void RequireAll(std::string_view caller, const Array& conditions, std::string_view rule);

// Deliver, to an `out` that must have the result's shape.
Array DeliverExactly(std::string_view caller, const Array& result, const Array& out);

}  // namespace arrayd::client
