#pragma once

#include "proto/ir/function.h"

namespace arrayd::ir {

// Counts up to its int64 argument, in one turn more than that says. A negative one is endless.
inline Function Counter() {
  using model::DType;
  using model::Op;
  using Kind = Statement::Kind;
  using Role = Variable::Role;
  return {.parameters = {{DType::kInt64}},
          .variables = {{Role::kArgument, DType::kInt64},
                        {.dtype = DType::kInt64},
                        {.dtype = DType::kBool},
                        {Role::kConstant, DType::kInt64, 0, 0, {std::byte{1}}}},
          .statements = {{Kind::kLoop},
                         {Kind::kApply, Op::kEqual, 2, {1, 0}},
                         {.kind = Kind::kIf, .inputs = {2}},
                         {.kind = Kind::kLeave, .source = 1},
                         {Kind::kEnd},
                         {Kind::kApply, Op::kAdd, 1, {1, 3}},
                         {Kind::kEnd}},
          .results = {1},
          .labels = {"counter"}};
}

}  // namespace arrayd::ir
