#pragma once

#include "proto/model/routines/routine.h"

namespace arrayd::model::action {

// numpy.searchsorted, which compares in the operands' common dtype.
struct Search {
  bool right = false;

  static constexpr const char* kWire = "search";
  static constexpr std::tuple kFields{Field{"right", &Search::right}};
  static constexpr Arity kArity{2, 2};

  static std::string_view name() { return "searchsorted"; }

  absl::StatusOr<RoutineTyping> Infer(const Layouts& operands) const {
    const Layout& sorted = *operands[0];
    const Layout& keys = *operands[1];
    ARRAYD_RETURN_IF_ERROR(CheckVector("the sorted array", sorted));
    const DType common = Promote(sorted.dtype, keys.dtype);
    ARRAYD_RETURN_IF_ERROR(CheckShape(sorted.shape, common));
    ARRAYD_RETURN_IF_ERROR(CheckShape(keys.shape, common));
    ARRAYD_ASSIGN_OR_RETURN(Layout result, DenseLayout(DType::kInt64, keys.shape));
    return RoutineTyping{{{sorted, common, Packing::kRowMajor}, {keys, common, Packing::kRowMajor}},
                         {std::move(result)}};
  }
};

}  // namespace arrayd::model::action
