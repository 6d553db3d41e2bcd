#pragma once

#include <vector>

#include "client/src/kernel/code.h"
#include "client/src/kernel/value.h"

// The tests that keep a Python integer, which has no bounds, from silently wrapping around.
namespace arrayd::client::kernel {

// Whether `op` on integers in these ranges needs a test. A lone operand comes twice.
bool MayWrapAround(model::Op op, model::DType dtype, const Range& a, const Range& b);

// Makes plain steps of the checked ones. A result of which only the low bits are ever used, as in
// `h * prime & mask`, needs no test.
std::vector<Step> WithChecks(ir::Function& function, const std::vector<Step>& steps);

}  // namespace arrayd::client::kernel
