#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/ir/function.h"
#include "proto/model/infer.h"

namespace arrayd::ir {

struct CallTyping {
  // The results' axes from outermost to innermost, which follow the operands' as a ufunc's do.
  model::Axes outer_to_inner;
  absl::InlinedVector<model::Layout, 1> results;  // Dense, and of one shape.
  // For each operand that is a scalar, its value in the parameter's dtype.
  absl::InlinedVector<model::Element, 8> scalars;
};

// What a call of a verified function gives, or what is wrong with its operands.
absl::StatusOr<CallTyping> InferCall(const Function& function,
                                     std::span<const model::Argument> operands);

}  // namespace arrayd::ir
