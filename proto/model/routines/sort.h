#pragma once

#include "proto/model/routines/routine.h"
#include "proto/model/views.h"

namespace arrayd::model::action {

// A stable sort along one axis, which is innermost in the result's memory.
struct Sort {
  int64_t axis = 0;
  bool descending = false;
  bool positions = false;

  static constexpr const char* kWire = "sort";
  static constexpr std::tuple kFields{Field{"axis", &Sort::axis},
                                      Field{"descending", &Sort::descending},
                                      Field{"positions", &Sort::positions}};
  static constexpr Arity kArity{};

  std::string_view name() const { return positions ? "argsort" : "sort"; }

  absl::StatusOr<RoutineTyping> Infer(const Layouts& operands) const {
    const Layout& source = *operands[0];
    ARRAYD_ASSIGN_OR_RETURN(const int sorted, NormalizeAxis(axis, source.rank()));
    Axes nesting;
    for (int other = 0; other < source.rank(); ++other) {
      if (other != sorted) nesting.push_back(other);
    }
    nesting.push_back(sorted);
    ARRAYD_ASSIGN_OR_RETURN(Layout rows, Transposed(source, Dims(nesting.begin(), nesting.end())));
    ARRAYD_ASSIGN_OR_RETURN(Layout result, DenseLayout(positions ? DType::kInt64 : source.dtype,
                                                       source.shape, nesting));
    return RoutineTyping{{{std::move(rows), source.dtype, Packing::kSteady}}, {std::move(result)}};
  }
};

}  // namespace arrayd::model::action
