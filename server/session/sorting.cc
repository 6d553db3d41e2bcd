// The routines that put elements in order, or into bins.
#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "proto/model/views.h"
#include "server/session/routines.h"

namespace arrayd::session {

using model::DType;
using model::Layout;
using plan::NodePtr;
using plan::Origin;
using plan::View;

absl::StatusOr<NodePtr> Routines::Sort(Origin origin, const View& source,
                                       const model::action::Sort& sort) {
  ARRAYD_ASSIGN_OR_RETURN(Layout result, model::InferSort(source.layout, sort));
  if (result.size() == 0) return Zeros(origin, std::move(result), {&source});
  ARRAYD_ASSIGN_OR_RETURN(const int axis, model::NormalizeAxis(sort.axis, result.rank()));
  model::Dims axes(result.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + axis, axes.begin() + axis + 1, axes.end());
  ARRAYD_ASSIGN_OR_RETURN(const Layout rows, model::Transposed(source.layout, axes));

  return Produce(origin, std::move(result), [&](memory::Block& block) {
    ARRAYD_ASSIGN_OR_RETURN(const View input,
                            Stored(origin, {source.node, rows}, rows.dtype, Packing::kSteady));
    return launcher_.Run(origin, std::array{input.node->block().get()}, block, [&] {
      return kernels::Sort{.dtype = rows.dtype,
                           .rows = rows.size() / rows.shape.back(),
                           .length = rows.shape.back(),
                           .descending = sort.descending,
                           .positions = sort.positions,
                           .source = DataOf(input),
                           .target = block.data()};
    });
  });
}

absl::StatusOr<NodePtr> Routines::Search(Origin origin, const View& sorted, const View& keys,
                                         model::action::Search search) {
  ARRAYD_ASSIGN_OR_RETURN(const model::SearchTyping typing,
                          model::InferSearch(sorted.layout, keys.layout));
  if (sorted.layout.size() == 0 || keys.layout.size() == 0) {
    return Zeros(origin, typing.result, {&sorted, &keys});
  }
  return Produce(origin, typing.result, [&](memory::Block& block) {
    ARRAYD_ASSIGN_OR_RETURN(const View table,
                            Stored(origin, sorted, typing.common, Packing::kRowMajor));
    ARRAYD_ASSIGN_OR_RETURN(const View sought,
                            Stored(origin, keys, typing.common, Packing::kRowMajor));
    const std::array reads = {table.node->block().get(), sought.node->block().get()};
    return launcher_.Run(origin, reads, block, [&] {
      return kernels::Search{.dtype = typing.common,
                             .right = search.right,
                             .sorted = DataOf(table),
                             .length = table.layout.size(),
                             .keys = DataOf(sought),
                             .count = sought.layout.size(),
                             .target = block.data()};
    });
  });
}

absl::StatusOr<NodePtr> Routines::Bincount(Origin origin, const View& indices, const View* weights,
                                           model::action::Bincount bincount) {
  ARRAYD_ASSIGN_OR_RETURN(
      Layout result,
      model::InferBincount(indices.layout, weights != nullptr ? &weights->layout : nullptr,
                           bincount));
  if (indices.layout.size() == 0 || bincount.bins == 0) {
    return Zeros(origin, std::move(result), {&indices, weights});
  }
  return Produce(origin, std::move(result), [&](memory::Block& block) {
    // A uint64 that wraps around is outside the bins before and after.
    ARRAYD_ASSIGN_OR_RETURN(const View wide,
                            Stored(origin, indices, DType::kInt64, Packing::kSteady));
    absl::InlinedVector<memory::Block*, 2> reads = {wide.node->block().get()};
    View addends;
    if (weights != nullptr) {
      ARRAYD_ASSIGN_OR_RETURN(addends,
                              Stored(origin, *weights, DType::kFloat64, Packing::kRowMajor));
      reads.push_back(addends.node->block().get());
    }
    return launcher_.Run(origin, reads, block, [&] {
      return kernels::Bincount{.indices = DataOf(wide),
                               .weights = weights != nullptr ? DataOf(addends) : nullptr,
                               .count = wide.layout.size(),
                               .bins = bincount.bins,
                               .target = block.data()};
    });
  });
}

}  // namespace arrayd::session
