#pragma once

#include "proto/model/routines/compress.h"

namespace arrayd::model::action {

// How many elements of a mask are true, or with a second operand the sum of what they pick from it.
struct MaskedSum {
  static constexpr const char* kWire = "masked_sum";
  static constexpr std::tuple<> kFields{};
  static constexpr Arity kArity{1, 2};
  static std::string_view name() { return "masked sum"; }

  static bool Adds(DType dtype) { return SizeOf(dtype) >= 4; }

  static absl::StatusOr<RoutineTyping> Infer(const Layouts& operands) {
    const Layout& source = *operands.back();
    ARRAYD_ASSIGN_OR_RETURN(const RoutineTyping picking, Compress{}.Infer({&source, operands[0]}));
    if (operands.size() == 1) return RoutineTyping{{picking.operands[1]}, {Layout{DType::kInt64}}};
    if (!Adds(source.dtype)) {
      return Error(ErrorKind::kType,
                   fmt::format("cannot add up {}, which is too narrow", Name(source.dtype)));
    }
    return RoutineTyping{{picking.operands[1], picking.operands[0]}, {Layout{source.dtype}}};
  }
};

}  // namespace arrayd::model::action
