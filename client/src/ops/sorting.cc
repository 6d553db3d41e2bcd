// Sorting, and what a sorted array makes easy: searching and sets.
#include "arrayd/sorting.h"

#include <fmt/core.h>

#include "arrayd/functions.h"
#include "client/src/array/access.h"
#include "client/src/array/places.h"
#include "client/src/array/writes.h"
#include "client/src/ops/lines.h"
#include "client/src/ops/ranks.h"
#include "client/src/ops/routine_call.h"
#include "client/src/ops/selection.h"
#include "client/src/ops/ufunc_row.h"
#include "client/src/transport/errors.h"
#include "proto/model/infer.h"

namespace arrayd {
namespace {

using client::Check;
using client::kButFirst;
using client::kButLast;
using client::LayoutOf;
using client::Throw;

Array Flat(std::string_view caller, const Array& a) {
  return a.reshape(LayoutOf(caller, a).size());
}

bool HoldsIntegers(std::string_view caller, const Array& a) {
  return IsInteger(LayoutOf(caller, a).dtype);
}

Array Sorted(std::string_view caller, const Array& a, const model::action::Sort& action) {
  return client::CallRoutine(caller, action, a);
}

// With the axis innermost in memory.
Array Partitioned(std::string_view caller, const Array& a, const Shape& kth, int64_t given_axis,
                  bool positions) {
  const int axis = Check(caller, model::NormalizeAxis(given_axis, LayoutOf(caller, a).rank()));
  const int64_t length = a.shape()[axis];
  std::vector<int64_t> ranks;
  for (const int64_t rank : kth) {
    if (a.size() > 0 && (rank < -length || rank >= length)) {
      Throw(caller, model::ErrorKind::kValue,
            fmt::format("kth {} is out of bounds for {} elements", rank, length));
    }
    ranks.push_back(rank < 0 ? rank + length : rank);
  }

  const int last = a.ndim() - 1;
  Array lines = client::MoveAxes(a, axis, 1, last);
  // Narrow elements are sorted by counting, but their positions are not.
  if (positions && SizeOf(LayoutOf(caller, a).dtype) < 4) lines = lines.astype(DType::float32);
  if (!client::IsWorthSelecting(lines, std::ssize(ranks))) {
    return Sorted(caller, a, {.axis = axis, .positions = positions});
  }
  const Array parts =
      client::Selected(caller, lines, client::SessionBeside(a).from_host(ranks), {true, positions});
  return client::MoveAxes(parts, last, 1, axis);
}

Array Searched(std::string_view caller, const Array& sorted, const Array& keys, bool right) {
  client::Access::State(caller, keys);
  return client::AsScalarIfZeroDimensional(
      client::CallRoutine(caller, model::action::Search{right}, sorted, {keys}));
}

Array InOrderOf(const Array& sorter, const Array& a) {
  constexpr std::string_view kCaller = "searchsorted";
  if (!HoldsIntegers(kCaller, sorter) || sorter.ndim() != 1) {
    Throw(kCaller, model::ErrorKind::kType, "the sorter must hold integers along one axis");
  }
  if (sorter.size() != a.size()) {
    Throw(kCaller, model::ErrorKind::kValue,
          fmt::format("the sorter has {} positions for {} elements", sorter.size(), a.size()));
  }
  return a.take(sorter);
}

// Whether each element of a sorted line is the first of its value.
Array Firsts(const Array& sorted, bool equal_nan) {
  const client::Draft firsts(sorted.astype(DType::bool_));  // For its shape and pool.
  const Array before = sorted.slice(kButLast);
  Array differs = sorted.slice(kButFirst) != before;
  // Only NaN follows NaN.
  if (equal_nan && client::IsInexact("unique", sorted)) differs = differs & !isnan(before);
  firsts.Write(firsts.array().slice(Slice{.stop = 1}), true);
  firsts.Write(firsts.array().slice(kButFirst), differs);
  return firsts.array();
}

Array RunLengths(const Array& starts, int64_t total) {
  const client::Draft ends(client::SessionBeside(starts).full(starts.size(), total));
  ends.Write(ends.array().slice(kButLast), starts.slice(kButFirst));
  return ends.array() - starts;
}

}  // namespace

Array sort(const Array& a, std::optional<std::int64_t> axis, const SortOptions& options) {
  const Array source = axis ? a : Flat("sort", a);
  const Array sorted = Sorted("sort", source, {axis.value_or(0), options.descending});
  return client::LaidOutLike("sort", sorted,
                             Check("sort", InferCopy(LayoutOf("sort", source), {})));
}

Array argsort(const Array& a, std::optional<std::int64_t> axis, const SortOptions& options) {
  constexpr std::string_view kCaller = "argsort";
  const Array source = axis && LayoutOf(kCaller, a).rank() > 0 ? a : Flat(kCaller, a);
  return Sorted(kCaller, source, {axis.value_or(0), options.descending, /*positions=*/true})
      .astype(DType::int64, Order::c, /*copy=*/false);
}

Array partition(const Array& a, const Shape& kth, std::optional<std::int64_t> axis) {
  constexpr std::string_view kCaller = "partition";
  const Array source = axis ? a : Flat(kCaller, a);
  const Array parts = Partitioned(kCaller, source, kth, axis.value_or(0), /*positions=*/false);
  return client::LaidOutLike(kCaller, parts,
                             Check(kCaller, InferCopy(LayoutOf(kCaller, source), {})));
}

Array argpartition(const Array& a, const Shape& kth, std::optional<std::int64_t> axis) {
  constexpr std::string_view kCaller = "argpartition";
  const Array source = axis && LayoutOf(kCaller, a).rank() > 0 ? a : Flat(kCaller, a);
  return Partitioned(kCaller, source, kth, axis.value_or(0), /*positions=*/true)
      .astype(DType::int64, Order::c, /*copy=*/false);
}

Array searchsorted(const Array& sorted, const Operand& keys, Side side, const Array& sorter) {
  constexpr std::string_view kCaller = "searchsorted";
  client::RequireOneAxis(kCaller, "the sorted array", sorted);
  if (side != Side::left && side != Side::right) {
    Throw(kCaller, model::ErrorKind::kValue,
          fmt::format("{} is not a Side", static_cast<int>(side)));
  }
  return Searched(kCaller, sorter.valid() ? InOrderOf(sorter, sorted) : sorted,
                  client::ArrayBeside(sorted, keys), side == Side::right);
}

Array digitize(const Operand& x, const Array& edges, bool right) {
  constexpr std::string_view kCaller = "digitize";
  const Array keys = client::ArrayBeside(edges, x);
  client::RequireReal(kCaller, "x", keys);
  client::RequireOneAxis(kCaller, "the edges", edges);
  client::RequireReal(kCaller, "the edges", edges);

  const Array before = edges.slice(kButLast);
  const Array after = edges.slice(kButFirst);
  if (!(before > after).any().item<bool>()) return Searched(kCaller, edges, keys, !right);
  client::RequireAll(kCaller, !(before < after), "the edges must either rise or fall");
  return edges.size() - Searched(kCaller, edges.slice(Slice{.step = -1}), keys, !right);
}

Array isin(const Operand& elements, const Operand& candidates, bool invert) {
  constexpr std::string_view kCaller = "isin";
  const Array* given = elements.array() != nullptr ? elements.array() : candidates.array();
  if (given == nullptr)
    Throw(kCaller, model::ErrorKind::kType, "at least one operand must be an array");
  const Array asked = client::ArrayBeside(*given, elements);
  const Array pool = Flat(kCaller, client::ArrayBeside(*given, candidates));
  const client::RunsOn guard(client::SessionBeside(client::Leading(asked, pool)));
  if (pool.size() == 0) return client::SessionBeside(asked).full(asked.shape(), invert);

  const Array sorted = Sorted(kCaller, pool, {});
  const Array sought = Flat(kCaller, asked);
  // uint64 and a signed dtype would meet in float64, which rounds. A key that wraps here instead
  // fails the comparison below, which is exact.
  const bool integers = HoldsIntegers(kCaller, sought) && HoldsIntegers(kCaller, pool);
  const Array keys = integers ? sought.astype(pool.dtype(), Order::keep, /*copy=*/false) : sought;
  const Array nearest =
      sorted.take(Searched(kCaller, sorted, keys, /*right=*/false), 0, IndexMode::clip);
  return (invert ? nearest != sought : nearest == sought).reshape(asked.shape());
}

UniqueResult unique(const Array& a, const UniqueOptions& options) {
  if (client::IsShared(a)) return unique(a.copy(Order::keep), options);
  constexpr std::string_view kCaller = "unique";
  const Array flat = Flat(kCaller, a);
  const bool traced = options.return_index || options.return_inverse;
  const Array origins = traced ? Sorted(kCaller, flat, {.positions = true}) : Array();
  const Array sorted = traced ? flat.take(origins) : Sorted(kCaller, flat, {});
  const Array firsts = Firsts(sorted, options.equal_nan);
  const Array starts = client::FlatNonzero(firsts);

  UniqueResult result{.values = sorted.take(starts)};
  if (options.return_index) result.indices = origins.take(starts);
  if (options.return_inverse) {
    const client::Draft inverse(origins.copy());  // For its shape and pool.
    inverse.Put(origins, client::Accumulated(kCaller, firsts, {model::ReduceOp::kSum}) - 1);
    result.inverse_indices = inverse.array().reshape(a.shape());
  }
  if (options.return_counts) result.counts = RunLengths(starts, flat.size());
  return result;
}

UniqueResult unique_all(const Array& a) {
  return unique(
      a, {.return_index = true, .return_inverse = true, .return_counts = true, .equal_nan = false});
}

UniqueCountsResult unique_counts(const Array& a) {
  const UniqueResult found = unique(a, {.return_counts = true, .equal_nan = false});
  return {found.values, found.counts};
}

UniqueInverseResult unique_inverse(const Array& a) {
  const UniqueResult found = unique(a, {.return_inverse = true, .equal_nan = false});
  return {found.values, found.inverse_indices};
}

Array unique_values(const Array& a) { return unique(a, {.equal_nan = false}).values; }

}  // namespace arrayd
