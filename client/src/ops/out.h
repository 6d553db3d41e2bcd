#pragma once

#include <fmt/core.h>

#include <string_view>

#include "arrayd/array.h"
#include "client/src/array/access.h"
#include "client/src/array/writes.h"
#include "client/src/transport/errors.h"
#include "proto/model/layout.h"

// The `out` argument of functions whose operation has none. The result is copied there, so `out`
// may overlap the operands.
namespace arrayd::client {

inline void CheckOutShape(std::string_view caller, const model::Dims& result,
                          const model::Dims& out) {
  if (result == out) return;
  Throw(caller, model::ErrorKind::kValue,
        fmt::format("the result has shape {}, but out has {}", model::ToString(result),
                    model::ToString(out)));
}

[[noreturn]] inline void RefuseOutDType(std::string_view caller, model::DType result,
                                        model::DType out) {
  Throw(caller, model::ErrorKind::kType,
        fmt::format("the result is {}, so out cannot be {}", Name(result), Name(out)));
}

}  // namespace arrayd::client
