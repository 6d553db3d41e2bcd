#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "proto/model/operation.h"

// An operation on its way to the wire, which points to its parts. Copying them into an Operation
// would cost as much as the rest of a small step.
namespace arrayd::model {

struct BorrowedOperand {
  Handle handle = 0;
  const Layout* layout = nullptr;  // As in ArrayOperand.
  const Scalar* scalar = nullptr;  // In place of both.
};

inline BorrowedOperand Borrow(const ArrayOperand& array) {
  return {array.handle, array.layout ? &*array.layout : nullptr};
}

// The fields are Operation's.
struct BorrowedOperation {
  const Action& action;
  std::span<const BorrowedOperand> operands;  // At most kMaxArity, of checked layouts.
  const BorrowedOperand* out = nullptr;
  Handle result = 0;
  Handle stream = 0;
  uint64_t completion = 0;
  std::optional<uint32_t> device;
  bool fills = false;
};

}  // namespace arrayd::model
