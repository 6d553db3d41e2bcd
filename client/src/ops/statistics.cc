// Summaries of an array: its range, its quantiles, weighted means and covariances.
#include "arrayd/statistics.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "arrayd/functions.h"
#include "arrayd/manipulation.h"
#include "arrayd/routines.h"
#include "arrayd/sorting.h"
#include "arrayd/type_info.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/places.h"
#include "client/src/ops/lines.h"
#include "client/src/ops/parts.h"
#include "client/src/ops/ranks.h"
#include "client/src/ops/rearranging.h"
#include "client/src/ops/selection.h"
#include "client/src/transport/errors.h"

namespace arrayd {
namespace {

using client::Converted;
using client::DeliverExactly;
using client::IsInexact;
using client::LayoutOf;
using client::Throw;
using client::ToModel;

std::string ShapeText(const Array& a) { return model::ToString(ToModel(a.shape())); }

std::vector<int64_t> ReducedAxes(std::string_view caller, const Array& a, const Axes& axes) {
  const int rank = LayoutOf(caller, a).rank();
  if (const auto& list = axes.list()) return client::DistinctAxisList(caller, *list, rank);
  std::vector<int64_t> every(rank);
  std::iota(every.begin(), every.end(), 0);
  return every;
}

// The elements that each result of a reduction depends on, along a new last axis. The other
// axes have the result's shape.
Array LinesOf(std::string_view caller, const Array& a, const Axes& axes, bool keepdims) {
  const std::vector<int64_t> reduced = ReducedAxes(caller, a, axes);
  const Shape extents = a.shape();
  std::vector<int64_t> order;
  Shape kept;
  int64_t count = 1;
  for (int axis = 0; axis < a.ndim(); ++axis) {
    if (std::ranges::count(reduced, axis) > 0) {
      count *= extents[axis];
      if (keepdims) kept.push_back(1);
    } else {
      order.push_back(axis);
      kept.push_back(extents[axis]);
    }
  }
  order.insert(order.end(), reduced.begin(), reduced.end());
  kept.push_back(count);
  return (client::IsShared(a) ? a.copy(Order::keep) : a).transpose(std::move(order)).reshape(kept);
}

// Gives the elements of lines by their ranks, with the ranks' axes first.
class Ranking {
 public:
  // No call asks for more than `ranks` of a line.
  Ranking(std::string_view caller, Array lines, int64_t ranks)
      : caller_(caller), lines_(std::move(lines)) {
    if (!client::IsWorthSelecting(lines_, ranks)) sorted_ = LastFirst(sort(lines_));
  }

  int64_t count() const { return lines_.shape().back(); }

  // A rank beyond the last means the last.
  Array At(const Array& ranks) const {
    if (sorted_.valid()) return sorted_.take(ranks, 0, IndexMode::clip);
    Shape shape = ranks.shape();
    const Shape lines = lines_.shape();
    shape.insert(shape.end(), lines.begin(), lines.end() - 1);
    return LastFirst(client::Selected(caller_, lines_, ranks.reshape(ranks.size())))
        .copy(Order::c)
        .reshape(shape);
  }

  // The one or two in the middle.
  Array Middle() const {
    const int64_t first = (count() - 1) / 2;
    const int64_t end = count() / 2 + 1;
    return sorted_.valid() ? sorted_.slice(Slice{first, end})
                           : At(client::SessionBeside(lines_).arange(first, end));
  }

  // Each line has ranks of its own, along their last axis.
  Array AtOwn(const Array& ranks) const {
    if (sorted_.valid()) return take_along_axis(sorted_, LastFirst(ranks), 0);
    return LastFirst(client::Selected(caller_, lines_, ranks));
  }

  // NaN sorts last, and makes any rank of its line NaN.
  Array NanWhereLineHasOne(const Array& result) const {
    if (!IsInexact(caller_, lines_) || lines_.size() == 0) return result;
    const Array last = sorted_.valid() ? sorted_.slice(-1, ellipsis) : lines_.max(-1);
    return where(isnan(last), last, result);
  }

 private:
  static Array LastFirst(const Array& a) { return client::MoveAxes(a, a.ndim() - 1, 1, 0); }

  std::string_view caller_;
  Array lines_;
  Array sorted_;  // Unless they are selected from.
};

Array Median(const Ranking& ranking) {
  return ranking.NanWhereLineHasOne(ranking.Middle().mean(0));
}

// `q` as a share of `whole`. Integers stay so, for they pick an element as it is.
Array Shares(std::string_view caller, const Array& a, const Operand& q, int whole) {
  const Array given = client::ArrayBeside(a, q);
  client::RequireReal(caller, "q", given);
  const std::string rule = fmt::format("q must lie between 0 and {}", whole);
  if (const Scalar* number = q.scalar()) {
    const auto value = std::get<double>(Scalar(*number, DType::float64).value());
    if (!(value >= 0 && value <= whole)) Throw(caller, model::ErrorKind::kValue, rule);
  } else if (given.ndim() > 2) {
    Throw(caller, model::ErrorKind::kValue, "q has more than two axes: " + ShapeText(given));
  } else {
    client::RequireAll(caller, (given >= 0) & (given <= whole), rule);
  }
  return whole == 1 ? given : given / whole;
}

// The elements at fractional `ranks`. From the nearer end, so that both ends are met exactly.
Array Interpolated(const Ranking& ranking, const Array& ranks, DType fraction_dtype) {
  const Array below = floor(ranks);
  const Array positions = below.astype(DType::int64);
  const Array steps =
      client::LineAlong(client::SessionBeside(ranks).arange(2), 0, ranks.ndim() + 1);
  const Array both = ranking.At(positions + steps);
  const Array low = both.slice(0, ellipsis);
  const Array high = both.slice(1, ellipsis);
  Shape spread = ranks.shape();
  spread.resize(low.ndim(), 1);
  const Array fraction = (ranks - below).reshape(spread);
  const Array gap = high - low;
  return where(fraction >= 0.5, high - gap * Converted(1 - fraction, fraction_dtype),
               low + gap * Converted(fraction, fraction_dtype));
}

Array Quantile(std::string_view caller, const Array& a, const Operand& q, int whole,
               const Axes& axes, bool keepdims, const Array& out) {
  client::RequireReal(caller, "the array", a);
  const Array shares = Shares(caller, a, q, whole);
  const Ranking ranking(caller, LinesOf(caller, a, axes, keepdims), 2 * shares.size());
  const int64_t last_rank = ranking.count() - 1;
  if (last_rank < 0) Throw(caller, model::ErrorKind::kIndex, "an empty axis has no quantiles");

  const bool weak = q.scalar() != nullptr && !q.scalar()->dtype();
  const DType fraction_dtype = weak && IsInexact(caller, a) ? a.dtype() : shares.dtype();
  const Array result = IsInexact(caller, shares)
                           ? Interpolated(ranking, shares * last_rank, fraction_dtype)
                           : ranking.At(Converted(shares, DType::int64) * last_rank);
  return DeliverExactly(caller, ranking.NanWhereLineHasOne(result), out);
}

// Weights along the `reduced` axes, in that order, as an array that broadcasts to `a`.
Array AlignedWeights(const Array& a, const Axes& axes, const std::vector<int64_t>& reduced,
                     const Array& weights) {
  const Shape extents = a.shape();
  if (weights.shape() == extents) return weights;
  const std::string mismatch =
      fmt::format("weights of shape {} do not fit {}", ShapeText(weights), ShapeText(a));
  if (!axes.list()) Throw("average", model::ErrorKind::kType, mismatch + " without an axis");

  Shape expected;
  for (const int64_t axis : reduced) expected.push_back(extents[axis]);
  if (weights.shape() != expected) {
    Throw("average", model::ErrorKind::kValue, mismatch + " along the given axes");
  }
  std::vector<int64_t> order = reduced;
  for (int axis = 0; axis < a.ndim(); ++axis) {
    if (std::ranges::count(reduced, axis) == 0) order.push_back(axis);
  }
  expected.resize(a.ndim(), 1);
  return client::Untransposed(weights.reshape(expected), order);
}

// One row for each variable.
Array AsRows(std::string_view caller, const Array& x, bool transposed, DType dtype) {
  if (x.ndim() > 2) {
    Throw(caller, model::ErrorKind::kValue,
          "the variables have more than two axes: " + ShapeText(x));
  }
  if (x.ndim() < 2) return Converted(x.reshape({1, x.size()}), dtype);
  return Converted(transposed ? x.transpose() : x, dtype);
}

Array Variables(std::string_view caller, const Array& x, const Array& y,
                const CovarianceOptions& options) {
  const auto own = static_cast<DType>(LayoutOf(caller, x).dtype);
  const DType both = y.valid() ? promote_types(own, y.dtype()) : own;
  const DType dtype = options.dtype.value_or(promote_types(both, DType::float64));
  if (KindOf(ToModel(dtype)) < model::Kind::kFloat) {
    Throw(caller, model::ErrorKind::kType,
          fmt::format("cannot be computed in {}", dtype_name(dtype)));
  }
  Array rows = AsRows(caller, x, !options.rowvar, dtype);
  if (!y.valid() || rows.shape()[0] == 0) return rows;
  // As in NumPy, a `y` of one row is one variable whatever `rowvar` says.
  const bool transposed = !options.rowvar && y.ndim() == 2 && y.shape()[0] != 1;
  return concat({rows, AsRows(caller, y, transposed, dtype)}, 0);
}

Array ObservationWeights(std::string_view name, const Array& given, int64_t count) {
  client::RequireReal("cov", name, given);
  if (given.shape() != Shape(count)) {
    Throw("cov", model::ErrorKind::kValue,
          fmt::format("{} of shape {} do not fit {} observations", name, ShapeText(given), count));
  }
  client::RequireAll("cov", !(given < 0), fmt::format("{} cannot be negative", name));
  return Converted(given, DType::float64);
}

Array Covariance(std::string_view caller, const Array& x, const Array& y,
                 const CovarianceOptions& options) {
  const Array rows = Variables(caller, x, y, options);
  if (rows.shape()[0] == 0) return client::SessionBeside(x).empty({0, 0});
  const int64_t count = rows.shape()[1];

  Array weights;
  Array freedom = client::SessionBeside(x).full({}, static_cast<double>(count)) - options.ddof;
  if (const Array& given = options.fweights; given.valid()) {
    if (IsInexact(caller, given) && (given != rint(given)).any().item<bool>()) {
      Throw(caller, model::ErrorKind::kType, "fweights must be whole numbers");
    }
    weights = ObservationWeights("fweights", given, count);
    freedom = weights.sum() - options.ddof;
  }
  if (options.aweights.valid()) {
    const Array importance = ObservationWeights("aweights", options.aweights, count);
    weights = weights.valid() ? weights * importance : importance;
    const Array total = weights.sum();
    freedom = total - options.ddof * (weights * importance).sum() / total;
  }

  const Array centred =
      Converted(rows - average(rows, 1, weights, /*keepdims=*/true), rows.dtype());
  Array partner = weights.valid() ? centred * weights : centred;
  if (isdtype(rows.dtype(), DTypeKind::complex_floating)) partner = conj(partner);
  const Array products = matmul(centred, partner.transpose());
  return Converted(products * (1 / where(freedom <= 0, 0, freedom)), products.dtype());
}

// Rounding can carry a correlation past its bounds.
Array ClippedToUnit(const Array& part) { return minimum(maximum(part, -1), 1); }

}  // namespace

Array count_nonzero(const Array& a, const Axes& axes, bool keepdims) {
  return Converted(a, DType::bool_).sum(axes, {keepdims});
}

Array ptp(const Array& a, const Axes& axes, bool keepdims, const Array& out) {
  if (client::IsShared(a)) return ptp(a.copy(Order::keep), axes, keepdims, out);
  const client::RunsOn guard(out);
  return DeliverExactly("ptp", a.max(axes, {keepdims}) - a.min(axes, {keepdims}), out);
}

Array median(const Array& a, const Axes& axes, bool keepdims, const Array& out) {
  const client::RunsOn guard(out);
  return DeliverExactly("median", Median({"median", LinesOf("median", a, axes, keepdims), 2}), out);
}

Array nanmedian(const Array& a, const Axes& axes, bool keepdims, const Array& out) {
  const client::RunsOn guard(out);
  constexpr std::string_view kCaller = "nanmedian";
  const Array lines = LinesOf(kCaller, a, axes, keepdims);
  const Ranking ranking(kCaller, lines, 2);
  if (!IsInexact(kCaller, a) || a.size() == 0) return DeliverExactly(kCaller, Median(ranking), out);

  const Array counts = (!isnan(lines)).sum(-1, {.keepdims = true});
  // With a count of 0 every element is NaN, whichever these pick.
  const Array ranks = floor_divide(concat({counts - 1, counts}, -1), 2);
  const Array middle = ranking.AtOwn(ranks);
  const Array odd = counts.squeeze(-1) % 2;
  return DeliverExactly(kCaller, where(odd, middle.slice(0, ellipsis), middle.mean(0)), out);
}

Array quantile(const Array& a, const Operand& q, const Axes& axes, bool keepdims,
               const Array& out) {
  const client::RunsOn guard(out);
  return Quantile("quantile", a, q, 1, axes, keepdims, out);
}

Array percentile(const Array& a, const Operand& q, const Axes& axes, bool keepdims,
                 const Array& out) {
  const client::RunsOn guard(out);
  return Quantile("percentile", a, q, 100, axes, keepdims, out);
}

Array average(const Array& a, const Axes& axes, const Array& weights, bool keepdims,
              Array* sum_of_weights) {
  const std::vector<int64_t> reduced = ReducedAxes("average", a, axes);
  Array result;
  Array total;
  if (weights.valid()) {
    const Array aligned = AlignedWeights(a, axes, reduced, weights);
    DType dtype = promote_types(a.dtype(), weights.dtype());
    if (!IsInexact("average", a)) dtype = promote_types(dtype, DType::float64);
    total = aligned.sum(axes, {keepdims, dtype});
    result = (Converted(a, dtype) * Converted(aligned, dtype)).sum(axes, {keepdims}) / total;
  } else {
    result = a.mean(axes, {keepdims});
  }
  if (sum_of_weights == nullptr) return result;

  if (!total.valid()) {
    int64_t count = 1;
    for (const int64_t axis : reduced) count *= a.shape()[axis];
    total = client::SessionBeside(a).full({}, count, result.dtype());
  }
  *sum_of_weights = client::AsScalarIfZeroDimensional(total.broadcast_to(result.shape()).copy());
  return result;
}

Array cov(const Array& x, const Array& y, const CovarianceOptions& options) {
  if (client::IsShared(x)) return cov(x.copy(Order::keep), y, options);
  return Covariance("cov", x, y, options).squeeze();
}

Array corrcoef(const Array& x, const Array& y, const CorrelationOptions& options) {
  if (client::IsShared(x)) return corrcoef(x.copy(Order::keep), y, options);
  const Array matrix =
      Covariance("corrcoef", x, y, {.rowvar = options.rowvar, .dtype = options.dtype});
  const int64_t count = matrix.shape()[0];
  if (count == 1) return matrix.squeeze() / matrix.squeeze();
  const Array deviations = sqrt(matrix.ravel().slice(Slice{.step = count + 1}).real());
  return client::MapParts(matrix / expand_dims(deviations, 1) / deviations, ClippedToUnit);
}

}  // namespace arrayd
