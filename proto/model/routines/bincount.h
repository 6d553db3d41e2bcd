#pragma once

#include "proto/model/routines/routine.h"

namespace arrayd::model::action {

// How many indices name each bin, or with a second operand the sum of their weights.
struct Bincount {
  int64_t bins = 0;

  static constexpr const char* kWire = "bincount";
  static constexpr std::tuple kFields{Field{"bins", &Bincount::bins}};
  static constexpr Arity kArity{1, 2};

  static std::string_view name() { return "bincount"; }

  absl::StatusOr<RoutineTyping> Infer(const Layouts& operands) const {
    return Infer(*operands[0], operands.size() > 1 ? operands[1] : nullptr);
  }

  absl::StatusOr<RoutineTyping> Infer(const Layout& indices, const Layout* given_weights) const {
    ARRAYD_RETURN_IF_ERROR(CheckVector("the indices", indices));
    if (!IsInteger(indices.dtype) && indices.dtype != DType::kBool) {
      return Error(ErrorKind::kType,
                   fmt::format("the indices must be integers, not {}", Name(indices.dtype)));
    }
    ARRAYD_RETURN_IF_ERROR(CheckShape(indices.shape, DType::kInt64));
    // A uint64 that wraps around is outside the bins before and after.
    RoutineTyping typing{{{indices, DType::kInt64, Packing::kSteady}}};
    if (given_weights != nullptr) {
      const Layout& weights = *given_weights;
      if (weights.shape != indices.shape) {
        return Error(ErrorKind::kValue,
                     fmt::format("weights of shape {} must match indices of shape {}",
                                 ToString(weights.shape), ToString(indices.shape)));
      }
      if (KindOf(weights.dtype) == Kind::kComplex) {
        return Error(ErrorKind::kType,
                     fmt::format("the weights must be real, not {}", Name(weights.dtype)));
      }
      typing.operands.push_back({weights, DType::kFloat64, Packing::kRowMajor});
    }
    ARRAYD_ASSIGN_OR_RETURN(typing.results.emplace_back(),
                            DenseLayout(typing.operands.back().dtype, {bins}));
    return typing;
  }
};

}  // namespace arrayd::model::action
