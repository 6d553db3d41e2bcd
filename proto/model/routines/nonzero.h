#pragma once

#include "proto/model/routines/routine.h"

namespace arrayd::model::action {

// The row-major positions of the first `count` nonzero elements.
struct Nonzero {
  int64_t count = 0;

  static constexpr const char* kWire = "nonzero";
  static constexpr std::tuple kFields{Field{"count", &Nonzero::count}};
  static constexpr Arity kArity{};

  static std::string_view name() { return "nonzero"; }

  absl::StatusOr<RoutineTyping> Infer(const Layouts& operands) const {
    ARRAYD_ASSIGN_OR_RETURN(Layout result, DenseLayout(DType::kInt64, {count}));
    return RoutineTyping{{{*operands[0], DType::kBool, Packing::kMask}}, {std::move(result)}};
  }
};

}  // namespace arrayd::model::action
