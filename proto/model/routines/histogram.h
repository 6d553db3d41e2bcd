#pragma once

#include "proto/model/routines/bincount.h"

namespace arrayd::model::action {

// How many elements lie between each two edges, or with a third operand the sum of their weights.
struct Histogram {
  static constexpr const char* kWire = "histogram";
  static constexpr std::tuple<> kFields{};
  static constexpr Arity kArity{2, 3};
  static std::string_view name() { return "histogram"; }

  static absl::StatusOr<RoutineTyping> Infer(const Layouts& operands) {
    const Layout& elements = *operands[0];
    const Layout& edges = *operands[1];
    ARRAYD_RETURN_IF_ERROR(CheckVector("the elements", elements));
    ARRAYD_RETURN_IF_ERROR(CheckVector("the edges", edges));
    const DType common = Promote(elements.dtype, edges.dtype);
    if (KindOf(common) == Kind::kComplex) {
      return Error(ErrorKind::kType,
                   fmt::format("the elements and edges must be real, not {}", Name(common)));
    }
    ARRAYD_RETURN_IF_ERROR(CheckShape(edges.shape, common));

    // The weights and the result are those of counting each element's bin.
    Layout indices = elements;
    indices.dtype = DType::kInt64;
    const Bincount counting{std::max<int64_t>(edges.size() - 1, 0)};
    ARRAYD_ASSIGN_OR_RETURN(RoutineTyping typing,
                            counting.Infer(indices, operands.size() > 2 ? operands[2] : nullptr));
    typing.operands[0] = {edges, common, Packing::kRowMajor};
    typing.operands.insert(typing.operands.begin(), {elements, common, Packing::kRowMajor});
    return typing;
  }
};

}  // namespace arrayd::model::action
