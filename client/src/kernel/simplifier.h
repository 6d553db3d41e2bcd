#pragma once

#include <optional>

#include "client/src/kernel/arithmetic.h"

namespace arrayd::client::kernel {

// A cheaper way to exactly what `op` gives, if there is one. The operands are typed, and have the
// dtype that it computes in.
std::optional<Value> Simplify(Arithmetic& arithmetic, const Code& code, model::Op op,
                              Arithmetic::Values operands);

}  // namespace arrayd::client::kernel
