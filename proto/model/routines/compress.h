#pragma once

#include "proto/model/routines/routine.h"

namespace arrayd::model::action {

// The first `count` elements of a vector at which a mask is true.
struct Compress {
  int64_t count = 0;

  static constexpr const char* kWire = "compress";
  static constexpr std::tuple kFields{Field{"count", &Compress::count}};
  static constexpr Arity kArity{2, 2};

  static std::string_view name() { return "compress"; }

  absl::StatusOr<RoutineTyping> Infer(const Layouts& operands) const {
    const Layout& source = *operands[0];
    const Layout& mask = *operands[1];
    if (mask.dtype != DType::kBool) {
      return Error(ErrorKind::kType,
                   fmt::format("a mask must hold bools, not {}", Name(mask.dtype)));
    }
    if (source.rank() != 1 || mask.shape != source.shape) {
      return Error(ErrorKind::kValue,
                   fmt::format("needs an array of one axis and a mask of its shape, not {} and {}",
                               ToString(source.shape), ToString(mask.shape)));
    }
    if (count > source.size()) {
      return Error(ErrorKind::kValue,
                   fmt::format("cannot pick {} of {} elements", count, source.size()));
    }
    ARRAYD_ASSIGN_OR_RETURN(Layout result, DenseLayout(source.dtype, {count}));
    return RoutineTyping{{{source, source.dtype}, {mask, DType::kBool, Packing::kMask}},
                         {std::move(result)}};
  }
};

}  // namespace arrayd::model::action
