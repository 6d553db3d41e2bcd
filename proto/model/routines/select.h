#pragma once

#include "proto/model/routines/routine.h"

namespace arrayd::model::action {

// The elements at a few ranks of each row along the last axis, or the rows partitioned about those.
struct Select {
  bool partitions = false;
  bool positions = false;

  static constexpr const char* kWire = "select";
  static constexpr std::tuple kFields{Field{"partitions", &Select::partitions},
                                      Field{"positions", &Select::positions}};
  static constexpr Arity kArity{2, 2};
  std::string_view name() const {
    return !partitions ? "select" : positions ? "argpartition" : "partition";
  }

  static constexpr int kMaxRanks = 16;
  static bool Takes(DType dtype) { return KindOf(dtype) != Kind::kComplex && SizeOf(dtype) >= 4; }

  absl::StatusOr<RoutineTyping> Infer(const Layouts& operands) const {
    const Layout& rows = *operands[0];
    const Layout& ranks = *operands[1];
    if (!Takes(rows.dtype) || !IsInteger(ranks.dtype)) {
      return Error(ErrorKind::kType,
                   fmt::format("needs real rows of four or eight bytes and integer ranks, not {} "
                               "and {}",
                               Name(rows.dtype), Name(ranks.dtype)));
    }
    if (positions && !partitions) return Error(ErrorKind::kValue, "only a partition has positions");
    const bool fit = rows.rank() > 0 &&
                     (ranks.rank() == 1 ||
                      (ranks.rank() == rows.rank() &&
                       std::equal(rows.shape.begin(), rows.shape.end() - 1, ranks.shape.begin())));
    if (!fit || ranks.shape.back() < 1 || ranks.shape.back() > kMaxRanks) {
      return Error(
          ErrorKind::kValue,
          fmt::format("rows of shape {} need 1 to {} ranks, for all or for each, not shape {}",
                      ToString(rows.shape), kMaxRanks, ToString(ranks.shape)));
    }
    ARRAYD_RETURN_IF_ERROR(CheckShape(ranks.shape, DType::kInt64));

    Dims shape = rows.shape;
    if (!partitions) shape.back() = ranks.shape.back();
    ARRAYD_ASSIGN_OR_RETURN(Layout result,
                            DenseLayout(positions ? DType::kInt64 : rows.dtype, shape));
    return RoutineTyping{
        {{rows, rows.dtype, Packing::kSteady}, {ranks, DType::kInt64, Packing::kRowMajor}},
        {std::move(result)}};
  }
};

}  // namespace arrayd::model::action
