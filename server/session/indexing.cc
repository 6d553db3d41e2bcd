// Reading and writing through arrays of indices. They are checked before anything moves, so a bad
// one reaches no memory and spoils no write.
#include <array>
#include <limits>
#include <utility>
#include <vector>

#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "server/session/routines.h"

namespace arrayd::session {
namespace {

using model::Dims;
using model::DType;
using model::Layout;
using model::Op;
using model::Scalar;
using plan::NodePtr;
using plan::Origin;
using plan::Source;
using plan::View;
using plan::Whole;
using Indices = std::span<const Source>;

// The offset of a row whose index is out of range.
constexpr int64_t kNowhere = std::numeric_limits<int64_t>::min();

// From this many indices, using them as they are saves more than a wasted wait for the device
// costs.
constexpr int64_t kManyIndices = 1 << 18;

absl::InlinedVector<const Layout*, 4> LayoutsOf(Indices indices) {
  absl::InlinedVector<const Layout*, 4> layouts;
  for (const Source& index : indices) layouts.push_back(&std::get<View>(index).layout);
  return layouts;
}

absl::StatusOr<Dims> CommonShape(Indices indices) {
  Dims shape;
  for (const Layout* index : LayoutsOf(indices)) {
    ARRAYD_ASSIGN_OR_RETURN(shape, model::BroadcastShapes(shape, index->shape));
  }
  return shape;
}

absl::StatusOr<View> AsInt64(Origin origin, const Source& index, const Dims& shape) {
  ARRAYD_ASSIGN_OR_RETURN(Layout layout, model::DenseLayout(DType::kInt64, shape));
  return Whole(plan::Copy(origin, std::get<View>(index), std::move(layout)));
}

// A recipe for each row's byte offset, or kNowhere.
absl::StatusOr<View> OffsetRecipe(Origin origin, const Layout& indexed, Indices indices) {
  const auto apply = [&](Op op, std::initializer_list<Source> sources) -> absl::StatusOr<View> {
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr node, plan::Elementwise(origin, op, sources));
    return Whole(node);
  };
  ARRAYD_ASSIGN_OR_RETURN(const Dims shape, CommonShape(indices));
  const Scalar zero{int64_t{0}};
  Source offset = zero;
  Source inside = Scalar{true};
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const int64_t extent = indexed.shape[axis];
    ARRAYD_ASSIGN_OR_RETURN(const View index, AsInt64(origin, indices[axis], shape));
    for (const auto& [op, bound] :
         {std::pair(Op::kGreaterEqual, -extent), std::pair(Op::kLess, extent)}) {
      ARRAYD_ASSIGN_OR_RETURN(const View within, apply(op, {index, Scalar{bound}}));
      ARRAYD_ASSIGN_OR_RETURN(inside, apply(Op::kLogicalAnd, {inside, within}));
    }
    ARRAYD_ASSIGN_OR_RETURN(const View from_end, apply(Op::kLess, {index, zero}));
    ARRAYD_ASSIGN_OR_RETURN(View term, apply(Op::kAdd, {index, Scalar{extent}}));
    ARRAYD_ASSIGN_OR_RETURN(term, apply(Op::kWhere, {from_end, term, index}));
    ARRAYD_ASSIGN_OR_RETURN(term, apply(Op::kMultiply, {term, Scalar{indexed.strides[axis]}}));
    ARRAYD_ASSIGN_OR_RETURN(offset, apply(Op::kAdd, {offset, term}));
  }
  return apply(Op::kWhere, {inside, offset, Scalar{kNowhere}});
}

// Whether the indices are one long array of int64, which is already in memory. A small part of a
// buffer would keep all of it on the device beside the other operands.
bool AreOneLongList(Indices indices) {
  if (indices.size() != 1) return false;
  const auto& index = std::get<View>(indices[0]);
  return index.layout.dtype == DType::kInt64 && index.layout.size() >= kManyIndices &&
         !index.node->pending() && index.layout.bytes() >= index.node->layout().bytes() / 2;
}

// `picked` as a list of rows, one for each point of the indices.
Dims ListShape(const Layout& picked, const View& offsets) {
  Dims shape = {offsets.layout.size()};
  shape.insert(shape.end(), picked.shape.begin() + offsets.layout.rank(), picked.shape.end());
  return shape;
}

kernels::IndexedRows Rows(const Layout& indexed, std::byte* indexed_data, const Layout& listed,
                          std::byte* listed_data, const std::byte* offsets) {
  const int row_rank = listed.rank() - 1;
  return {.dtype = indexed.dtype,
          .offsets = offsets,
          .count = listed.shape[0],
          .row_shape = {listed.shape.begin() + 1, listed.shape.end()},
          .indexed = {indexed_data, {indexed.strides.end() - row_rank, indexed.strides.end()}},
          .listed = {listed_data, listed.strides}};
}

}  // namespace

absl::StatusOr<NodePtr> Routines::Take(Origin origin, const View& source, Indices indices) {
  ARRAYD_ASSIGN_OR_RETURN(const Layout picked, model::InferTake(source.layout, LayoutsOf(indices)));
  const absl::StatusOr<RowOffsets> offsets = Offsets(origin, source.layout, indices);
  NodePtr result = Produce(origin, picked, [&](memory::Block& block) {
    ARRAYD_RETURN_IF_ERROR(offsets.status());
    ARRAYD_RETURN_IF_ERROR(evaluator_.Store(source.node, plan::Reason::kUnfusable));
    ARRAYD_ASSIGN_OR_RETURN(const Layout listed,
                            model::DenseLayout(picked.dtype, ListShape(picked, offsets->values)));
    const std::array reads = {source.node->block().get(), offsets->values.node->block().get()};
    return launcher_.Run(origin, reads, block, [&] {
      kernels::Gather gather{
          Rows(source.layout, DataOf(source), listed, block.data(), DataOf(offsets->values))};
      gather.unit = offsets->unit;
      return gather;
    });
  });
  // An empty result has run nothing, but its operands may still be at fault.
  if (!offsets.ok()) result->Fail(offsets.status());
  if (!source.node->error().ok()) result->Fail(source.node->error());
  return result;
}

absl::StatusOr<Routines::Outcome> Routines::Put(Origin origin, const View& target, Indices indices,
                                                const Source& values) {
  ARRAYD_ASSIGN_OR_RETURN(const Layout picked, model::InferPut(target.layout, LayoutsOf(indices),
                                                               plan::ArgumentFor(values)));
  origin.pool = nullptr;
  return Outcome{Scatter(origin, target, indices, values, picked)};
}

absl::Status Routines::Scatter(Origin origin, const View& target, Indices indices,
                               const Source& values, const Layout& picked) {
  ARRAYD_ASSIGN_OR_RETURN(const View offsets, OffsetsToWrite(origin, target, indices));
  if (picked.size() == 0) return absl::OkStatus();

  View given;
  if (const auto* scalar = std::get_if<Scalar>(&values)) {
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr one, plan::Fill(origin, *scalar, {picked.dtype}));
    given = Whole(one);
  } else {
    ARRAYD_ASSIGN_OR_RETURN(given,
                            Stored(origin, std::get<View>(values), picked.dtype, Packing::kAny));
  }
  given.layout.strides = model::BroadcastStrides(given.layout, picked.shape);
  given.layout.shape = picked.shape;
  const Dims list_shape = ListShape(picked, offsets);
  ARRAYD_ASSIGN_OR_RETURN(model::Reshaping listed,
                          model::Reshaped(given.layout, list_shape, model::Order::kC));
  if (listed.copy_first || given.node == target.node) {
    given.node = plan::Copy(origin, given, picked);
    ARRAYD_ASSIGN_OR_RETURN(listed.layout, model::DenseLayout(picked.dtype, list_shape));
  }
  given.layout = std::move(listed.layout);
  ARRAYD_RETURN_IF_ERROR(evaluator_.Store(given.node, plan::Reason::kUnfusable));

  ARRAYD_RETURN_IF_ERROR(evaluator_.PrepareToUpdate(target.node, origin));
  const std::array reads = {given.node->block().get(), offsets.node->block().get()};
  return launcher_.Run(origin, reads, *target.node->block(), [&] {
    return kernels::Scatter{
        Rows(target.layout, DataOf(target), given.layout, DataOf(given), DataOf(offsets))};
  });
}

absl::StatusOr<View> Routines::OffsetsToWrite(Origin origin, const View& target, Indices given) {
  origin.pool = nullptr;
  ARRAYD_ASSIGN_OR_RETURN(const RowOffsets offsets, Offsets(origin, target.layout, given));
  if (offsets.unit == 1 && offsets.values.node != target.node) return offsets.values;
  const std::array<Source, 2> factors = {offsets.values, Scalar{offsets.unit}};
  ARRAYD_ASSIGN_OR_RETURN(const NodePtr scaled, plan::Elementwise(origin, Op::kMultiply, factors));
  return Stored(origin, Whole(scaled), DType::kInt64, Packing::kRowMajor);
}

absl::StatusOr<Routines::RowOffsets> Routines::Offsets(Origin origin, const Layout& indexed,
                                                       Indices given) {
  origin.pool = nullptr;
  // A kernel may read an index once to check it, and again to use it.
  std::vector<Source> indices;
  for (const Source& index : given) {
    ARRAYD_ASSIGN_OR_RETURN(indices.emplace_back(), Unmapped(origin, std::get<View>(index)));
  }
  if (AreOneLongList(indices)) {
    // Read as unsigned, a negative index is too large as well, so one pass finds both kinds.
    View bits = std::get<View>(indices[0]);
    bits.layout.dtype = DType::kUInt64;
    ARRAYD_ASSIGN_OR_RETURN(const Scalar most, Extreme(origin, bits, model::ReduceOp::kMax));
    if (std::cmp_less(std::get<uint64_t>(most.value), indexed.shape[0])) {
      ARRAYD_ASSIGN_OR_RETURN(const View numbers, Stored(origin, std::get<View>(indices[0]),
                                                         DType::kInt64, Packing::kRowMajor));
      return RowOffsets{numbers, indexed.strides[0]};
    }
  }
  ARRAYD_ASSIGN_OR_RETURN(View offsets, OffsetRecipe(origin, indexed, indices));
  ARRAYD_ASSIGN_OR_RETURN(offsets, Stored(origin, offsets, DType::kInt64, Packing::kRowMajor));
  if (offsets.layout.size() > 0) {
    ARRAYD_ASSIGN_OR_RETURN(const Scalar least, Extreme(origin, offsets, model::ReduceOp::kMin));
    if (std::get<int64_t>(least.value) != kNowhere) return RowOffsets{offsets};
  }
  ARRAYD_RETURN_IF_ERROR(FindBadIndex(origin, indexed, indices));
  return RowOffsets{offsets};
}

absl::Status Routines::FindBadIndex(Origin origin, const Layout& indexed, Indices indices) {
  ARRAYD_ASSIGN_OR_RETURN(const Dims common, CommonShape(indices));
  const bool picks_nothing = Layout{.shape = common}.size() == 0;
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    const Dims& shape = std::get<View>(indices[axis]).layout.shape;
    // NumPy then checks only what it takes for a plain integer.
    if (picks_nothing && !shape.empty()) continue;
    ARRAYD_ASSIGN_OR_RETURN(const View index, AsInt64(origin, indices[axis], shape));
    for (const model::ReduceOp op : {model::ReduceOp::kMax, model::ReduceOp::kMin}) {
      ARRAYD_ASSIGN_OR_RETURN(const Scalar extreme, Extreme(origin, index, op));
      ARRAYD_RETURN_IF_ERROR(model::InContext(
          origin.name,
          model::CheckIndex(std::get<int64_t>(extreme.value), axis, indexed.shape[axis])));
    }
  }
  return absl::OkStatus();
}

}  // namespace arrayd::session
